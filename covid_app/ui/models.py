"""How the models compare on public films, and each one's card."""

import base64
from pathlib import Path
from typing import Any

import gradio as gr
import pandas as pd
from huggingface_hub import ModelCard

from covid_app import performance
from covid_app.server.sessions import Session
from covid_app.ui.parts import text, words
from covid_app.ui.tab import Tab, Updates, Values
from covid_eval.tables import at
from covid_models import ensemble
from covid_models.storage import store

NO_CARD = "This model has no card. `covid-cxr train evaluate --record` writes one."
FIGURES = {
    "Accuracy": "test.accuracy",
    "COVID-19 found": "test.classes.covid.sensitivity",
    "Firm calls": "test.coverage",
    "Right when firm": "test.confident_accuracy",
    "New hospitals: not called COVID-19": "external.covid_specificity_in_all",
}
METHOD = (
    "Per cent of public test films, with 95% intervals. The new hospitals have healthy patients "
    "and patients with tuberculosis, and none with COVID-19. To see how a model does on your own "
    "films, use Validate."
)


class ModelsTab(Tab):
    title = "Models"

    def build(self) -> None:
        registry = self.state.models
        self.folders = {registry.title(name): folder for name, folder in registry.folders.items()}
        self.folders["Consensus"] = ensemble.FOLDER
        figures = {
            title: store.read_config(folder).get("figures", {})
            for title, folder in self.folders.items()
        }
        rows = [
            [title, *(_cell(at(own, path)) for path in FIGURES.values())]
            for title, own in figures.items()
        ]
        gr.Dataframe(
            rows,
            headers=["Model", *FIGURES],
            interactive=False,
            show_label=False,
            label="The models compared",
            buttons=[],
            wrap=True,
            elem_classes="compact",
        )
        words(text(METHOD, kind="small"))
        points = [
            (title, name, round(100 * figure["value"], 1))
            for title, own in figures.items()
            for name, path in FIGURES.items()
            if (figure := at(own, path))
        ]
        with gr.Row():
            table = pd.DataFrame(points, columns=["Model", "Figure", "Per cent"])
            gr.ScatterPlot(
                table,
                x="Model",
                y="Per cent",
                color="Figure",
                sort=list(figures),
                y_lim=[0, 100],
                height=340,
                show_label=False,
                buttons=[],
            )
            words(
                "".join(
                    text(f"{title}. {performance.strengths(own)}") for title, own in figures.items()
                )
            )
        self.choice = self.control(
            gr.Radio(list(self.folders), label="Show a model's full card", interactive=True)
        )
        self.card = gr.Markdown(latex_delimiters=[], elem_classes="model-card")

    def show(self, session: Session, values: Values) -> Updates:
        folder = self.folders.get(values[self.choice])
        return {self.card: _card(folder) if folder else ""}


def _cell(figure: dict[str, Any] | None) -> str:
    return (
        "{:.0f} ({:.0f} to {:.0f})".format(*(100 * figure[k] for k in ("value", "low", "high")))
        if figure
        else ""
    )


def _card(folder: Path) -> str:
    if not (folder / store.CARD).is_file():
        return NO_CARD
    card = ModelCard((folder / store.CARD).read_text(encoding="utf-8", errors="replace")).text
    plots = (folder / store.PLOTS).read_bytes() if (folder / store.PLOTS).is_file() else b""
    return str(card).replace(
        f"({store.PLOTS})", f"(data:image/png;base64,{base64.b64encode(plots).decode()})"
    )
