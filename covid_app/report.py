"""A PDF that says of one film what the screen says. It holds no header field and no name."""

import io
import unicodedata
from collections.abc import Mapping
from datetime import date
from typing import Any

from PIL import Image
from reportlab import platypus

from covid_app import performance, phrases
from covid_app.errors import UnusableRequest
from covid_app.maps import AGREEMENT, PREDICTED, Map, agreement_map, chosen_map
from covid_eval import pdf
from covid_models.ensemble import consensus
from covid_models.explain.overlay import draw_overlay
from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import Box, bounds, shrink
from covid_models.model import Model
from covid_models.prediction import GRAD_CAM, Explanation, Prediction

MAX_IMPRESSION = 20_000  # characters
FITS_ONE_PAGE = 1500, 20  # characters and lines of an impression; a longer one runs on
PICTURE_SIDE = 700


def write_report(
    readings: Mapping[Model, Explanation],
    impression: str,
    whole: bool,
    target: str = PREDICTED,
    method: str = GRAD_CAM,
) -> bytes:
    impression = _checked(impression)
    chest, agreed = next(iter(readings.values())).chest, consensus(readings)
    maps = {
        model.title: chosen_map(model, seen, target, method) for model, seen in readings.items()
    }
    if agreed and method == AGREEMENT:
        maps = {"Consensus": agreement_map(readings, agreed, target)}
    overall = [agreed] if agreed else list(readings.values())
    said = [
        *chest.corrections,
        *(sentence for seen in overall for sentence in phrases.statements(seen)),
    ]
    said += [phrases.agreement({model.title: seen.label for model, seen in readings.items()})]
    said += [phrases.about_consensus(readings)] * bool(agreed)
    said += [sentence for model in readings for sentence in phrases.about_model(model)]
    missed = (performance.findings_missed(model.stored.get("figures", {})) for model in readings)
    story = [
        pdf.text("Chest X-ray reading", 17),
        pdf.text(f"{phrases.NOT_FOR_DIAGNOSIS} Made on {date.today().isoformat()}."),
        platypus.Spacer(0, 8),
        _pictures(chest, maps, whole),
        pdf.text(
            " ".join(
                [
                    "From violet (weak) to yellow (strong).",
                    *dict.fromkeys(m.note for m in maps.values()),
                ]
            ),
            8,
        ),
        pdf.text("Results", 12, 10),
        _results(readings, agreed),
        pdf.text(" ".join(dict.fromkeys([*said, *phrases.burden(chest)]))),
        pdf.text("Reader's impression", 12, 10),
        pdf.text(impression or "None given."),
        pdf.text("Limits", 12, 10),
        pdf.text(" ".join([*phrases.LIMITS, max(missed, key=len), phrases.EXTENT_LIMITS]), 8),
    ]
    short = len(impression) <= FITS_ONE_PAGE[0] and impression.count("\n") < FITS_ONE_PAGE[1]
    return pdf.document("Chest X-ray reading", story, one_page=short)


def _checked(impression: str) -> str:
    lines = unicodedata.normalize("NFC", impression).expandtabs(4).strip().splitlines()
    if len(impression) > MAX_IMPRESSION:
        raise UnusableRequest(
            f"The impression is too long: the limit is {MAX_IMPRESSION:,} characters."
        )
    for character in "".join(lines):
        if not pdf.can_print(character):
            raise UnusableRequest(
                f"The report cannot print {character!r}. Its font has Latin, Greek and Cyrillic."
            )
    return "\n".join(lines)


def _pictures(chest: Chest, maps: Mapping[str, Map], whole: bool) -> platypus.Table:
    film = shrink(chest.upright, PICTURE_SIDE)
    plain = Image.fromarray(film)
    pictures = [("Film" if whole else "Film, cropped to the lungs", plain)]
    for title, shown in maps.items():
        overlay = plain if shown.heat is None else draw_overlay(film, shown.heat, shown.box, 0.6)
        pictures.append((f"{title}. {shown.caption}", overlay))
    columns = 2 if len(pictures) in (2, 4) else 3
    side = pdf.WIDTH / columns
    cells: list[Any] = [
        [_image(picture, Box() if whole else _lung_box(chest), side - 8), pdf.text(caption, 8)]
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


def _results(readings: Mapping[Model, Explanation], agreed: Prediction | None) -> platypus.Table:
    more = [
        ["Version", "Reading"],
        *([m.version, phrases.headline(seen)] for m, seen in readings.items()),
    ]
    more += [["", phrases.headline(agreed)]] if agreed else []
    rows = [[a[0], *b, *a[1:]] for a, b in zip(phrases.table(readings, agreed), more, strict=True)]
    figures = len(rows[0]) - 3
    return pdf.table(rows, [0.14, 0.15, 0.23, *[0.48 / figures] * figures])
