"""The few pieces that both PDF reports are made of. Words stay text, never markup."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

MARGIN = 40
WIDTH = A4[0] - 2 * MARGIN - 12


@cache
def _font() -> TTFont:
    font = TTFont("DejaVu", Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
    pdfmetrics.registerFont(font)
    return font


def can_print(character: str) -> bool:
    return ord(character) in _font().face.charToGlyph


def text(words: str, size: float = 9, before: float = 2) -> platypus.Paragraph:
    style = ParagraphStyle(
        "", fontName=_font().fontName, fontSize=size, leading=size * 1.3, spaceBefore=before
    )
    return platypus.Paragraph(escape(words).replace("\n", "<br/>"), style)


def table(rows: Sequence[Sequence[str]], shares: Sequence[float] | None = None) -> platypus.Table:
    """The first row is the header. `shares` are the columns' widths; by default they are equal."""
    shares = shares or [1 / len(rows[0])] * len(rows[0])
    return platypus.Table(
        [[text(cell, 7) for cell in cells] for cells in rows],
        [WIDTH * share for share in shares],
        style=[
            ("LINEBELOW", (0, 0), (-1, -1), 0.4, "#bbbbbb"),
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ],
        repeatRows=1,
        spaceBefore=4,
    )


def document(title: str, story: list[Any], one_page: bool = False) -> bytes:
    margins: dict[str, Any] = {
        f"{side}Margin": MARGIN for side in ("left", "right", "top", "bottom")
    }
    pages = platypus.SimpleDocTemplate(file := io.BytesIO(), pagesize=A4, title=title, **margins)
    pages.build([platypus.KeepInFrame(0, 0, story, mode="shrink")] if one_page else story)
    return file.getvalue()
