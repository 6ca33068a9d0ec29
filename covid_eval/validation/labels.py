"""From a site's sheet, or its class folders, to each film's class."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from covid_eval.cases import LABELS
from covid_eval.csv_io import MOST_TITLE_LINES, column_key, read_rows
from covid_eval.spellings import COLUMNS, class_meant
from covid_eval.validation.matching import FilmIndex, Item
from covid_models.errors import DataError

LEAVE_OUT = "skip"  # in place of a class
MOST_WORDS = 24  # different labels
MAX_ROWS = 200_000
EXAMPLES = 5
LABEL_COLUMN = re.compile("label|class|diagnos|finding|truth|result|reference|pcr|status|befund")
PATIENT_COLUMN = re.compile(
    rf"{'|'.join(COLUMNS['group'])}|mrn|pid|subject(_id)?|patient_(no|number)_?"
)

Row = dict[str, str]


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    lines: list[list[str]]

    @classmethod
    def read(cls, data: bytes, name: str) -> "Sheet":
        if not (lines := read_rows(data, name)):
            raise DataError(f"{name} is empty.")
        if len(lines) > MAX_ROWS:
            raise DataError(f"{name} has too many rows: the limit is {MAX_ROWS:,}.")
        return cls(name, lines)

    def table(self, index: FilmIndex) -> tuple[list[str], list[Row]]:
        """Titles may stand above the header, and there may be no header."""
        top = self.lines[: MOST_TITLE_LINES + 1]
        filled = [sum(map(bool, line)) for line in top]
        usual = Counter(filled).most_common(1)[0][0]
        full = [n for n, count in enumerate(filled) if count >= min(usual, 2)]
        first = next((n for n in full if any(index.find(cell)[0] for cell in top[n])), len(top))

        def likeness(n: int) -> tuple[int, bool, int]:
            keys = {*map(column_key, top[n])}
            named = bool(keys & set(COLUMNS["image"])) + any(map(LABEL_COLUMN.search, keys))
            return named, filled[n] >= usual, -n

        header = max((n for n in full if n < first), key=likeness, default=-1)
        head = self.lines[header] if header >= 0 else []
        columns: list[str] = []
        for n in range(max(map(len, top))):
            name = head[n] if n < len(head) else ""
            columns.append(
                name if name and name not in columns else f"{name} (column {n + 1})".strip()
            )
        lines = (line for line in self.lines[header + 1 :] if line != head)
        return columns, [
            dict(zip(columns, line + [""] * len(columns), strict=False)) for line in lines
        ]


@dataclass(frozen=True, eq=False)
class Labelled:
    item: Item
    label: str
    patient: str
    row: Row


@dataclass
class Labels:
    """Each film's class, with the guesses that led there and all that did not fit."""

    columns: list[str] = field(default_factory=list)
    file_column: str = ""
    label_column: str = ""
    patient_column: str = ""
    words: dict[str, str] = field(default_factory=dict)  # the class of each; empty if unknown
    films: list[Labelled] = field(default_factory=list)
    problems: dict[str, list[str]] = field(default_factory=dict)

    @property
    def unknown_words(self) -> list[str]:
        return [word for word, label in self.words.items() if not label]

    def note(self, problem: str, name: str) -> None:
        self.problems.setdefault(problem, []).append(name)

    def problem_lines(self, most: int = EXAMPLES) -> list[str]:
        return [
            f"{problem} ({len(names):,}): {', '.join(names[:most])}{', …' * (len(names) > most)}"
            for problem, names in self.problems.items()
        ]


def label_films(
    items: Sequence[Item],
    sheet: Sheet | None,
    file_column: str = "",
    label_column: str = "",
    meanings: Mapping[str, str] | None = None,
) -> Labels:
    """Columns that are not named are guessed. With no sheet, folders give the labels."""
    labels = Labels()
    if sheet:
        rows = _matched_rows(labels, items, sheet, file_column, label_column)
        words = {item: row[labels.label_column] for item, row in rows.items()}
    else:
        rows, words = {}, _folder_words([item for item in items if item.status != "set aside"])
    own = {word.casefold().strip(): label for word, label in (meanings or {}).items()}
    labels.words = {
        w: own.get(w.casefold()) or class_meant(w) or "" for w in sorted({*words.values()} - {""})
    }
    if len(labels.unknown_words) > MOST_WORDS and not sheet:  # they are patients' folders
        labels.words = {word: label for word, label in labels.words.items() if label}
    for item in items:
        label, row = item.label or labels.words.get(words.get(item, ""), ""), rows.get(item, {})
        if item.status == "set aside":
            if item in words:
                labels.note("Rows whose file is set aside", item.name)
        elif label in LABELS:
            patient = row.get(labels.patient_column) or item.study.patient or f"film {item.name}"
            labels.films.append(Labelled(item, label, patient, row))
        elif label != LEAVE_OUT and words.get(item) not in labels.words:
            labels.note(
                "Films without a row" if sheet and not row else "Films without a label", item.name
            )
    return labels


def _matched_rows(
    labels: Labels, items: Sequence[Item], sheet: Sheet, file_column: str, label_column: str
) -> dict[Item, Row]:
    index = FilmIndex(items)
    columns, rows = sheet.table(index)
    sample = rows[:: 1 + len(rows) // 500]

    def matches(column: str) -> tuple[int, bool]:
        found = {films[0] for row in sample if len(films := index.find(row[column])[0]) == 1}
        return len(found), column_key(column) in COLUMNS["image"]

    def likeness(column: str) -> tuple[bool, bool, bool, bool, float]:
        cells = [row[column] for row in sample if row[column]]
        known = sum(bool(class_meant(cell)) for cell in cells) / max(1, len(sample))
        key, few = column_key(column), 0 < len({*cells}) <= MOST_WORDS
        return (
            few,
            key in ("label", "class", "truth"),
            known > 0.5,
            bool(LABEL_COLUMN.search(key)),
            known,
        )

    labels.columns = columns
    labels.file_column = _column(file_column, columns, sheet) or max(columns, key=matches)
    others = [column for column in columns if column != labels.file_column]
    if not others:
        raise DataError(f"{sheet.name} needs two columns: one for the file, and one for its label.")
    labels.label_column = _column(label_column, columns, sheet) or max(others, key=likeness)
    labels.patient_column = next(
        (c for c in columns if PATIENT_COLUMN.fullmatch(column_key(c))), ""
    )
    claims: dict[Item, list[tuple[int, Row]]] = {}
    for row in rows:
        found, fit = index.find(cell := row[labels.file_column])
        if len(found) == 1:
            claims.setdefault(found[0], []).append((fit, row))
        else:
            labels.note(
                "Rows that fit several films" if found else "Rows without a film", cell or "(empty)"
            )
    matched = {}
    for item, fits in claims.items():
        most = max(fit for fit, _ in fits)
        best = [row for fit, row in fits if fit == most]
        for _, row in (claim for claim in fits if claim[0] < most):
            labels.note("Rows without a film", row[labels.file_column])
        if len({class_meant(w := row[labels.label_column]) or w.casefold() for row in best}) > 1:
            labels.note("Films whose rows disagree", item.name)
        else:
            matched[item] = best[0]
    return matched


def _column(name: str, columns: Sequence[str], sheet: Sheet) -> str:
    if not name or name in columns:
        return name
    if found := [column for column in columns if column_key(column) == column_key(name)]:
        return found[0]
    raise DataError(f"{sheet.name} has no column {name!r}. Its columns are: {', '.join(columns)}.")


def _folder_words(items: Sequence[Item]) -> dict[Item, str]:
    """The innermost folder that names a class; or else the first by which the films differ."""
    folders = {item: re.split(r"[/\\]", item.name)[:-1] for item in items}
    depths = range(max(map(len, folders.values()), default=0))
    differs = next(
        (d for d in depths if len({f[d] for f in folders.values() if d < len(f)}) > 1), None
    )
    words = {}
    for item, names in folders.items():
        below = names if differs is None else names[differs:]
        words[item] = next(
            filter(class_meant, below[::-1]), below[0] if below and differs is not None else ""
        )
    return words
