"""Sheets as people save them, in CSV or Excel, and CSV that a spreadsheet opens safely."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from covid_models.errors import DataError
from covid_models.storage.files import replacing

MOST_TITLE_LINES = 50
MAX_WORKBOOK_BYTES = 200 * 10**6  # unpacked
MAX_COLUMNS = 500
FORMULA = r"\s*[=+\-@]"  # a spreadsheet runs a cell that starts so


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path} cannot be opened: {error.strerror}.") from None


def _text(data: bytes, name: object) -> str:
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise DataError(f"{name} is neither text nor an .xlsx workbook. Save it as one of them.")
    return str(text)


def read_text(path: Path) -> str:
    return _text(_read_bytes(path), path)


def read_rows(data: bytes, name: object) -> list[list[str]]:
    """Every row that is not blank, as text. Of a workbook, the sheet with the most rows."""
    rows = (
        _workbook(data, name) if data.startswith(b"PK\x03\x04") else _csv(_text(data, name), name)
    )
    cells = ([re.sub(f"^'(?={FORMULA})", "", cell.strip()) for cell in row] for row in rows)
    return [row for row in cells if any(row)]


def _csv(text: str, name: object) -> list[list[str]]:
    def parsed(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)

    def regularity(delimiter: str) -> tuple[int, int]:
        """The true delimiter cuts the most lines into the same number of cells."""
        widths = Counter(
            len(row) for row in itertools.islice(parsed(delimiter), 4 * MOST_TITLE_LINES)
        )
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    try:
        return list(parsed(max("\t;,|", key=regularity)))
    except csv.Error as error:
        raise DataError(f"{name} cannot be read as CSV: {error}.") from None


def _workbook(data: bytes, name: object) -> list[list[str]]:
    from openpyxl import load_workbook

    def as_text(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return "" if value is None else str(value).removesuffix(" 00:00:00")

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise DataError(
                f"{name} is too large: it unpacks to over {MAX_WORKBOOK_BYTES // 10**6} MB."
            )
        sheets = []
        with warnings.catch_warnings(action="ignore"):
            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                rows = (row[:MAX_COLUMNS] for row in sheet.values if any(row))
                sheets.append(
                    [[*map(as_text, row)] for row in rows] if sheet.sheet_state == "visible" else []
                )
        return max(sheets, key=len)
    except DataError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each raise their own
        raise DataError(
            f"{name} is damaged, or no .xlsx workbook. Save it as .xlsx or CSV."
        ) from None


def column_key(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower())


def read_table(path: Path, *needed: Sequence[str]) -> list[dict[str, str]]:
    """Rows by column name, in lower case with underscores.

    Each of `needed` holds one column's spellings. The header is the first line with them all.
    """
    rows = read_rows(_read_bytes(path), path)
    for number, head in enumerate(rows[: MOST_TITLE_LINES + 1], 1):
        columns = [*map(column_key, head)]
        if all(set(spellings) & set(columns) for spellings in needed):
            return [
                dict(zip(columns, row + [""] * len(head), strict=False)) for row in rows[number:]
            ]
    names = " and ".join(f"`{spellings[0]}`" for spellings in needed)
    raise DataError(f"{path} needs a header with the columns {names}.")


def table_bytes(head: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    def as_cell(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value

    table = csv.writer(text := io.StringIO())
    table.writerow(map(as_cell, head))
    table.writerows([*map(as_cell, row), *[""] * (len(head) - len(row))] for row in rows)
    # The byte-order mark tells Excel that the file is UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def write_table(path: Path, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(table_bytes(head, rows))
