"""What the two custom components share."""

import json
from abc import ABCMeta
from pathlib import Path
from typing import Any

import gradio as gr

_HERE = Path(__file__).parent


class WithoutStub(type(gr.HTML)):  # type: ignore[misc]
    """Gradio's metaclass writes a .pyi beside each subclass, which fails in a read-only install."""

    def __new__(cls, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> Any:
        return ABCMeta.__new__(cls, name, bases, attributes)


def scripted(name: str, words: dict[str, str], settings: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a gr.HTML that runs NAME.js on NAME.html. `words` fill in each `@key`."""
    markup = (_HERE / f"{name}.html").read_text(encoding="utf-8")
    for key, text in words.items():
        markup = markup.replace(f"@{key}", text)
    # In the script and not in props, which any update of the component would empty.
    script = [f"const settings = {json.dumps(settings | {'markup': markup})};"]
    script += [(_HERE / f"{file}.js").read_text(encoding="utf-8") for file in ("connection", name)]
    return {
        "html_template": '<div class="host"></div>',
        "js_on_load": "\n".join(script),
        "apply_default_css": False,
    }
