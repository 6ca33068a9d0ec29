"""A one-page PDF of one film. It is made from pixels and results, never from a header or a name."""

import io
import unicodedata
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any
from xml.sax.saxutils import escape

from PIL import Image
from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from covid_app import phrases
from covid_app.errors import UnusableRequest
from covid_models.ensemble import consensus
from covid_models.explain.opacity import extent
from covid_models.explain.overlay import draw_overlay
from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import Box, bounds, shrink
from covid_models.model import Model
from covid_models.prediction import Explanation, Prediction

MAX_LINES = 20
MARGIN = 40
WIDTH = A4[0] - 2 * MARGIN - 12
PICTURE_SIDE = 700


@cache
def _font() -> TTFont:
    font = TTFont("Roboto", str(files("font_roboto") / "files" / "Roboto-Regular.ttf"))
    pdfmetrics.registerFont(font)
    return font


def _text(words: str, size: float = 9, before: float = 2) -> platypus.Paragraph:
    style = ParagraphStyle(
        "", fontName=_font().fontName, fontSize=size, leading=size * 1.3, spaceBefore=before
    )
    return platypus.Paragraph(escape(words).replace("\n", "<br/>"), style)


def write_report(readings: Mapping[Model, Explanation], impression: str, whole: bool) -> bytes:
    impression = _checked(impression)
    first = next(iter(readings.values()))
    opaque = extent(first.chest)
    flag = phrases.disagreement({model.title: seen.label for model, seen in readings.items()})
    story = [
        _text("Chest X-ray reading", 17),
        _text(f"{phrases.NOT_FOR_DIAGNOSIS} Made on {date.today().isoformat()}."),
        platypus.Spacer(0, 8),
        _pictures(readings, whole),
        _text(f"Grad-CAM, from violet (weak) to yellow (strong). {phrases.GRAD_CAM_NOTE}", 8),
        *map(_text, first.corrections),
        _text("Results", 12, 10),
        _results(readings),
        _text(flag),
        _text(f"Opaque: right lung {opaque.right:.0%}, left lung {opaque.left:.0%}."),
        _text("Reader's impression", 12, 10),
        _text(impression or "None given."),
        _text("Limits", 12, 10),
        _text(" ".join([*phrases.LIMITS, phrases.EXTENT_LIMITS]), 8),
    ]
    pdf = io.BytesIO()
    margins: dict[str, Any] = {
        f"{side}Margin": MARGIN for side in ("left", "right", "top", "bottom")
    }
    page = platypus.SimpleDocTemplate(pdf, pagesize=A4, title="Chest X-ray reading", **margins)
    page.build([platypus.KeepInFrame(0, 0, story, mode="shrink")])
    return pdf.getvalue()


def _checked(impression: str) -> str:
    lines = unicodedata.normalize("NFC", impression).expandtabs(4).strip().splitlines()
    if len(lines) > MAX_LINES or len(impression) > phrases.MAX_IMPRESSION:
        raise UnusableRequest(
            f"The impression is too long for one page: the limit is {phrases.MAX_IMPRESSION} "
            f"characters on {MAX_LINES} lines."
        )
    for character in "".join(lines):
        if ord(character) not in _font().face.charToGlyph:
            raise UnusableRequest(
                f"The report cannot print {character!r}. Its font has Latin, Greek and Cyrillic."
            )
    return "\n".join(lines)


def _pictures(readings: Mapping[Model, Explanation], whole: bool) -> platypus.Table:
    chest = next(iter(readings.values())).chest
    film = shrink(chest.upright, PICTURE_SIDE)
    pictures = [("Film" if whole else "Film, cropped to the lungs", Image.fromarray(film))]
    for model, seen in readings.items():
        caption = "evidence for" if seen.has_evidence() else "no evidence for"
        overlay = draw_overlay(film, seen.smooth(seen.target), seen.box, 0.6)
        pictures.append((f"{model.title}: {caption} {phrases.CLASS_NAMES[seen.target]}", overlay))
    columns = 2 if len(pictures) in (2, 4) else 3
    side = WIDTH / columns
    cells: list[Any] = [
        [_image(picture, Box() if whole else _lung_box(chest), side - 8), _text(caption, 8)]
        for caption, picture in pictures
    ]
    cells += [""] * (-len(cells) % columns)
    rows = [cells[start : start + columns] for start in range(0, len(cells), columns)]
    style = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]
    return platypus.Table(rows, [side] * columns, style=style)


def _lung_box(chest: Chest) -> Box:
    return bounds(chest.lungs).grown(0.02).clipped().within(chest.region)


def _image(picture: Image.Image, box: Box, side: float) -> platypus.Image:
    """What lies outside the box is cut from the pixels, not merely hidden."""
    left, top, right, bottom = (edge * n for edge, n in zip(box, picture.size * 2, strict=True))
    jpeg = io.BytesIO()
    picture.crop((left, top, right, bottom)).save(jpeg, "JPEG", quality=90)
    return platypus.Image(jpeg, side, side, kind="proportional", hAlign="LEFT")


def _results(readings: Mapping[Model, Explanation]) -> platypus.Table:
    def row(title: str, version: str, reading: Prediction) -> list[str]:
        shares = (
            f"{phrases.CLASS_NAMES[name]} {phrases.percent(p)}"
            for name, p in reading.probabilities.items()
        )
        abnormal = phrases.percent(reading.abnormal)
        return [title, version, phrases.headline(reading), ", ".join(shares), abnormal]

    rows = [["Model", "Version", "Reading", "Probabilities", "Abnormal"]]
    rows += [row(model.title, model.version, reading) for model, reading in readings.items()]
    if agreed := consensus(readings):
        rows.append(row("Consensus", "", agreed))
    return platypus.Table(
        [[_text(cell, 8) for cell in cells] for cells in rows],
        [WIDTH * share for share in (0.14, 0.14, 0.23, 0.39, 0.1)],
        style=[
            ("LINEBELOW", (0, 0), (-1, -1), 0.4, "#bbbbbb"),
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ],
    )
