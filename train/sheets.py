"""CSV files as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from covid_models.files import replacing
from train.data import DataError

FORMULA = r"\s*[=+\-@]"  # a spreadsheet runs a cell that starts so


def read_text(path: Path) -> str:
    try:
        text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    except OSError as error:
        raise DataError(f"{path} cannot be opened: {error.strerror}.") from None
    if text is None:
        raise DataError(f"{path} is not text. Save it as CSV, in UTF-8.")
    return str(text)


def read_table(path: Path, needed: Sequence[str] = ()) -> list[dict[str, str]]:
    """Rows by column name, in lower case with underscores. Blank rows are skipped."""
    text = re.sub(r"\A\s*(sep=.)?\s*", "", read_text(path))  # Excel's hint at the delimiter
    delimiter = max(",;\t|", key="".join(text.splitlines()[:1]).count)
    try:
        lines = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = [[re.sub(f"^'(?={FORMULA})", "", cell.strip()) for cell in row] for row in lines]
    except csv.Error as error:
        raise DataError(f"{path} cannot be read as CSV: {error}.") from None
    head, *rows = [row for row in rows if any(row)] or [[]]
    columns = [re.sub(r"\W+", "_", name.lower()) for name in head]
    if missing := [column for column in needed if column not in columns]:
        raise DataError(f"{path} has no column {missing[0]!r}.")
    return [dict(zip(columns, row + [""] * len(columns), strict=False)) for row in rows]


def write_table(path: Path, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def as_cell(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value

    # The byte-order mark tells Excel that the file is UTF-8.
    with (
        replacing(path) as draft,
        draft.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        table = csv.writer(file)
        table.writerow(head)
        table.writerows([*map(as_cell, row), *[""] * (len(head) - len(row))] for row in rows)
