"""One film, one model."""

from covid_app import phrases
from covid_app.server.state import AppState
from covid_app.tabs import parts

MARKUP = f"""
{parts.PICKER}
<div class="columns">
  <section aria-label="Film">
    <div data-part="viewer"></div>
    <p class="small" data-part="note"></p>
    <div class="controls">{parts.MAP_CHOICE}</div>
    {parts.VIEW_CONTROLS}
  </section>
  <section class="side" aria-label="Reading">
    <fieldset class="choices" data-part="models"><legend>Model</legend></fieldset>
    <div class="card" data-part="verdict" aria-live="polite"></div>
    <div class="card" data-part="extent-card" hidden>
      <h3>Extent of opacity</h3>
      <p data-part="extent"></p>
      <p class="small">{phrases.EXTENT_LIMITS}</p>
    </div>
    <div class="card">
      <h3>What is a COVID-19 call worth?</h3>
      <label>If <input type="number" name="prevalence" value="5" min="0.1" max="99" step="any">
        % of your patients have COVID-19:</label>
      <p data-part="worth" aria-live="polite"></p>
    </div>
    {parts.REPORT}
    {parts.LIMITS}
  </section>
</div>
"""


def build(_: AppState) -> None:
    parts.scripted("read", MARKUP)
