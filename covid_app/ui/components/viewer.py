"""Films side by side under their heat maps, with zoom and window. Its value comes from `panels`."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import gradio as gr

from covid_app import phrases
from covid_app.maps import Map
from covid_app.server.films import Entry
from covid_app.ui.components.scripted import WithoutStub, scripted
from covid_models.explain.opacity import Outline, opacity_mask, outlines
from covid_models.explain.overlay import COLOURS, heat_bytes
from covid_models.imaging.chest import Chest
from covid_models.prediction import Prediction

Panel = dict[str, Any]


class Viewer(gr.HTML, metaclass=WithoutStub):
    """Empty, it invites a drop. With `points`, a click on the film triggers `point`."""

    def __init__(
        self, invitation: str = "", detail: str = "", points: bool = False, **given: Any
    ) -> None:
        # Gradio reads each argument back as an attribute, and takes a missing one for an event.
        self.invitation, self.detail, self.points = invitation, detail, points
        settings = {"colours": base64.b64encode(COLOURS.tobytes()).decode(), "points": points}
        own = scripted("viewer", {"invitation": invitation, "detail": detail}, settings)
        own |= {"value": "", "elem_classes": "viewer"}
        super().__init__(**own | given)


def film_of(entry: Entry, chest: Chest | None) -> dict[str, Any]:
    """Without the chest, it has no outlines."""
    stem = entry.study.accession or PurePath(entry.name).stem
    film: dict[str, Any] = {
        "id": entry.id,
        "name": entry.name,
        "stem": stem,
        "width": entry.size[0],
    }
    if chest:
        film["lungs"] = outlines(chest, chest.lungs)
        film["opacities"] = outlines(chest, opacity_mask(chest))
    return film


def panel(
    film: Mapping[str, Any],
    shown: Map | None = None,
    reading: Prediction | None = None,
    title: str = "",
    reader: str = "",
    caption: str = "",
    marks: Mapping[str, Sequence[Outline]] | None = None,
) -> Panel:
    """`marks` are outlines by their colour. `reader` names the model on a saved picture."""
    heat = None
    if shown and shown.heat is not None:
        levels = base64.b64encode(heat_bytes(shown.heat).tobytes()).decode()
        heat = {"heat": levels, "side": len(shown.heat), "box": shown.box}
    return {
        "film": film,
        "map": heat,
        "title": title,
        "reader": reader,
        "verdict": phrases.headline(reading) if reading else "",
        "tone": phrases.tone(reading) if reading else "",
        "caption": shown.caption if shown else caption,
        "marks": marks or {},
    }


def panels(shown: Iterable[Panel]) -> str:
    return json.dumps(list(shown)).replace("<", "\\u003c")
