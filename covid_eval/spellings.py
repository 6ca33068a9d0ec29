"""The usual spellings of classes, splits and manifest columns."""

import re

from covid_models.errors import DataError

CLASSES = {
    "normal": "normal healthy nofinding",
    "pneumonia": "pneumonia viralpneumonia bacterialpneumonia pneumoniaviral pneumoniabacterial "
    "viral bacterial virus bacteria lungopacity otherpneumonia noncovidpneumonia",
    "covid": "covid covid19 sarscov2 covidpneumonia covid19pneumonia covidpositive",
    "other": "other otherdisease tuberculosis tb",
    "non-covid": "noncovid noncovid19 notcovid nocovid covidnegative",
}
SPLITS = {"train": "train training", "val": "val valid validation dev", "test": "test testing"}
COLUMNS = {
    "image": ("image", "file", "filename", "file_name", "path", "filepath", "image_path"),
    "label": ("label", "class", "diagnosis", "finding"),
    "split": ("split", "set", "subset"),
    "group": ("group", "patient", "patient_id", "patientid"),
    "source": ("source", "site", "hospital"),
}


def _meaning(name: str, spellings: dict[str, str]) -> str | None:
    plain = re.sub(r"[\W_]", "", name.lower())
    known = (
        word
        for word, ways in spellings.items()
        if {plain, plain.removesuffix("s")} & set(ways.split())
    )
    return next(known, None)


def class_meant(name: str) -> str | None:
    """Punctuation counts only at the end: "COVID-" is negative, and "COVID?" is unknown."""
    label = _meaning(name, CLASSES)
    if re.search(r"[-\u2212\u2013]\W*$", name):
        return "non-covid" if label == "covid" else None
    return None if re.search(r"[?/]|^\W*-", name) else label


def class_named(name: str) -> str:
    if label := class_meant(name):
        return label
    raise DataError(f"Unknown class {name!r}. Rename it to one of: {', '.join(CLASSES)}.")


def split_named(name: str) -> str | None:
    return _meaning(name, SPLITS)


def first_of(row: dict[str, str], column: str) -> str:
    """A row's cell for one of COLUMNS, under whichever spelling it has."""
    return next(filter(None, map(row.get, COLUMNS[column])), "")
