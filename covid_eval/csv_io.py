"""CSV files as spreadsheets save and open them."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from covid_models.errors import DataError
from covid_models.storage.files import replacing

MOST_TITLE_LINES = 50
FORMULA = r"\s*[=+\-@]"  # a spreadsheet runs a cell that starts so


def read_text(path: Path) -> str:
    try:
        text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    except OSError as error:
        raise DataError(f"{path} cannot be opened: {error.strerror}.") from None
    if text is None:
        raise DataError(f"{path} is not text. Save it as CSV, in UTF-8.")
    return str(text)


def read_table(path: Path, *needed: Sequence[str]) -> list[dict[str, str]]:
    """Rows by column name, in lower case with underscores. Blank rows are skipped.

    Each of `needed` holds one column's spellings. The header is the first line with them all.
    """
    lines = io.StringIO(read_text(path), newline="")
    try:
        for line in itertools.islice(lines, MOST_TITLE_LINES + 1):
            delimiter = max(",;\t|", key=line.count)
            table = _cells(itertools.chain([line], lines), delimiter)
            head = next(table)
            columns = [re.sub(r"\W+", "_", name.lower()) for name in head]
            if all(set(spellings) & set(columns) for spellings in needed):
                rows = (row + [""] * len(head) for row in table if any(row))
                return [dict(zip(columns, row, strict=False)) for row in rows]
    except csv.Error as error:
        raise DataError(f"{path} cannot be read as CSV: {error}.") from None
    names = " and ".join(f"`{spellings[0]}`" for spellings in needed)
    raise DataError(f"{path} needs a header with the columns {names}.")


def _cells(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        yield [re.sub(f"^'(?={FORMULA})", "", cell.strip()) for cell in row]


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
