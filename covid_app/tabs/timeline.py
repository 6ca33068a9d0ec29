"""One patient's films over days."""

from covid_app import phrases
from covid_app.server.state import AppState
from covid_app.tabs import parts

MARKUP = f"""
<div class="picker">
  <label class="drop"><input type="file" name="films" multiple>
    <strong>Drop one patient's films here, or choose files</strong>
    <span>DICOM dates set the order. You can set each film's day yourself.</span>
  </label>
  <div class="offers"><button name="clear">Clear</button></div>
</div>
<p class="notice" role="status" data-part="status"></p>
<p class="notice flag" role="alert" data-part="flag"></p>
<fieldset class="choices" data-part="models"><legend>Model</legend></fieldset>
<div data-part="body" hidden>
  <div class="toolbar"><div class="controls">{parts.MAP_CHOICE}</div>{parts.VIEW_CONTROLS}</div>
  <div class="panels row" data-part="panels"></div>
  <div class="card" data-part="plot"></div>
  <p class="small">Probability is not severity, and a change in projection or in depth of breath
    can look like a change in disease. {phrases.EXTENT_LIMITS}</p>
</div>
"""


def build(_: AppState) -> None:
    parts.scripted("timeline", MARKUP)
