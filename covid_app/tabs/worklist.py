"""Many films, the most urgent first."""

from covid_app.server.archive import MAX_FILES, MAX_UNPACKED_BYTES, MAX_ZIP_BYTES
from covid_app.server.state import AppState
from covid_app.tabs import parts

MARKUP = f"""
<div class="picker">
  <label class="drop"><input type="file" name="films" multiple>
    <strong>Drop films, a folder or a zip here, or choose files</strong>
    <span>Up to {MAX_FILES:,} files. A zip may be {MAX_ZIP_BYTES // 10**9} GB,
      and {MAX_UNPACKED_BYTES // 10**9} GB unpacked.</span>
  </label>
  <div class="offers">
    <button name="choose-folder">Choose a folder</button>
    <input type="file" name="folder" webkitdirectory hidden>
  </div>
</div>
<p class="notice" role="status" data-part="status"></p>
<fieldset class="choices" data-part="models"><legend>Model</legend></fieldset>
<div class="controls">
  <progress aria-label="Films read" hidden></progress>
  <span data-part="count" role="status"></span>
  <select name="page" aria-label="Page of the table" hidden></select>
  <span class="buttons">
    <button name="cancel">Cancel</button>
    <button name="export">Export CSV</button>
    <button name="clear">Clear</button>
  </span>
</div>
<div class="scrolls"><table hidden>
  <thead><tr><th>File</th><th>Reading</th><th>Confidence</th><th>Abnormal</th><th>Extent</th></tr></thead>
  <tbody></tbody>
</table></div>
<p class="small">A pneumonia pattern comes first, then uncertain films, then the rest, each by
  the chance that the lungs are abnormal. Files that were not read come last, and still need a
  reader.</p>
"""


def build(_: AppState) -> None:
    parts.scripted("worklist", MARKUP)
