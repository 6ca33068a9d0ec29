"""One film, several models side by side."""

from covid_app import phrases
from covid_app.server.state import AppState
from covid_app.tabs import parts

MARKUP = f"""
{parts.PICKER}
<fieldset class="choices" data-part="models"><legend>Models</legend></fieldset>
<div class="summary card" data-part="summary" hidden>
  <div>
    <p class="notice flag" role="alert" data-part="flag"></p>
    <h3 data-part="voters"></h3>
    <div data-part="verdict" aria-live="polite"></div>
  </div>
  <div data-part="agreed">
    <h3>Where they agree</h3>
    <div data-part="agreement"></div>
    <p class="small">{phrases.AGREEMENT_NOTE}</p>
  </div>
</div>
<div class="toolbar"><div class="controls">{parts.MAP_CHOICE}</div>{parts.VIEW_CONTROLS}</div>
<div class="panels" data-part="panels"></div>
{parts.REPORT}
{parts.LIMITS}
"""


def build(_: AppState) -> None:
    parts.scripted("compare", MARKUP)
