"""What the two custom components share."""

from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent


def scripted(name: str, words: dict[str, str], events: tuple[str, ...] = ()) -> dict[str, Any]:
    """The arguments of a gr.HTML that runs NAME.js on NAME.html, with `@key` replaced by `words`."""
    markup = (_HERE / f"{name}.html").read_text(encoding="utf-8")
    for key, text in words.items():
        markup = markup.replace(f"@{key}", text)
    script = "\n".join(
        (_HERE / f"{file}.js").read_text(encoding="utf-8") for file in ("connection", name)
    )
    return {
        "html_template": '<div class="host"></div>',
        # Gradio offers an event once its name stands in quotes in the script.
        "js_on_load": f"{script}\n// {events}",
        "apply_default_css": False,
        "markup": markup,
    }
