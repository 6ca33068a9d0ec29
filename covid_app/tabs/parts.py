"""Markup that several tabs share. Whatever a user named is filled in by script, as text."""

import gradio as gr

from covid_app import phrases

PICKER = """
<div class="picker">
  <label class="drop"><input type="file" name="film">
    <strong>Drop a chest X-ray here, or choose a file</strong>
    <span>DICOM, PNG, JPEG, TIFF, BMP or WebP</span>
  </label>
  <div class="offers">
    <button name="example">Try the example film</button>
    <select name="examples" aria-label="Example films" hidden></select>
    <button name="samples">Load sample films</button>
  </div>
  <ul class="samples" aria-live="polite"></ul>
</div>
<p class="notice" role="status" data-part="status"></p>
"""

MAP_CHOICE = """
<label>Evidence for <select name="target"></select></label>
<label>Method <select name="method"></select></label>
"""

VIEW_CONTROLS = """
<div class="controls">
  <label><input type="checkbox" name="overlay"> Overlay <kbd>O</kbd></label>
  <label>Opacity <input type="range" name="opacity" min="0" max="1" step="0.05"></label>
  <span class="key">
    weak <canvas width="256" height="1" role="img" aria-label="Colour key"></canvas> strong
  </span>
  <label><input type="checkbox" name="lungs"> <span class="line lungs">Lungs</span></label>
  <label><input type="checkbox" name="opacities">
    <span class="line opacities">Opacities</span></label>
</div>
<div class="controls">
  <label>Window <input type="range" name="window" min="0.05" max="1.5" step="0.01"></label>
  <label>Level <input type="range" name="level" min="0" max="1" step="0.01"></label>
  <label><input type="checkbox" name="invert"> Invert <kbd>I</kbd></label>
  <span class="buttons">
    <button name="out" aria-label="Zoom out">&minus;</button>
    <button name="in" aria-label="Zoom in">+</button>
    <button name="reset">Reset view</button>
  </span>
</div>
"""

REPORT = f"""
<details class="card report">
  <summary>PDF report</summary>
  <label>Your impression
    <textarea name="impression" rows="3" maxlength="{phrases.MAX_IMPRESSION}"></textarea></label>
  <label><input type="checkbox" name="whole">
    Show the whole film. Names may be burnt into its corners.</label>
  <button name="report">Download the report</button>
  <p class="notice" role="status"></p>
</details>
"""

LIMITS = f'<p class="small">{" ".join(phrases.LIMITS)}</p>'


def scripted(script: str, markup: str) -> None:
    """Show the markup, and hand it to `mount` in static/<script>.js."""
    gr.HTML(
        html_template=f'<div class="cxr {script}">{markup}</div>',
        js_on_load=f"import(new URL('cxr/static/{script}.js', document.baseURI))"
        ".then(tab => tab.mount(element.querySelector('.cxr')))",
        apply_default_css=False,
    )
