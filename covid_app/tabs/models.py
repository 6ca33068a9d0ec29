"""Each model's card, with its plots."""

import re
from pathlib import Path

import gradio as gr

from covid_app.server.state import AppState
from covid_models.storage import store

NO_CARD = "This model has no card. `python -m train evaluate --record` writes one."


def build(state: AppState) -> None:
    with gr.Tabs():
        for number, (name, folder) in enumerate(state.models.folders.items()):
            with gr.Tab(state.models.title(name)):
                card = _card(folder).replace(f"({store.PLOTS})", f"(cxr/models/{number}/plots)")
                gr.Markdown(card, latex_delimiters=[], elem_classes="model-card")


def _card(folder: Path) -> str:
    if not (folder / store.CARD).is_file():
        return NO_CARD
    text = (folder / store.CARD).read_text(encoding="utf-8", errors="replace")
    return re.sub(r"\A---\n.*?\n---\n", "", text, flags=re.DOTALL)  # the Hub's front matter
