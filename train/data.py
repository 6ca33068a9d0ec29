"""A labelled set of films: a manifest CSV, or one folder a class."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

LABELS = ("normal", "pneumonia", "covid", "other")


class DataError(ValueError):
    """The data or the options cannot be used; the message says why."""


@dataclass(frozen=True)
class Case:
    image: Path
    label: str
    split: str
    group: str  # films that may show one patient
    source: str  # hospital or site
    lungs: Path | None = None
    lesions: Path | None = None
    lesion_kind: str = ""  # "boxes" marks a lesion roughly; any other kind outlines it


def read_cases(data: Path) -> list[Case]:
    manifest = data / "manifest.csv" if data.is_dir() else data
    if manifest.is_file():
        cases = _from_manifest(manifest)
    elif data.is_dir():
        cases = _from_folders(data)
    else:
        raise DataError(f"{data} does not exist.")
    if not cases:
        raise DataError(f"{data} holds no films. Give a manifest, or one folder a class.")
    if unknown := sorted({case.label for case in cases} - set(LABELS)):
        raise DataError(f"Unknown class {unknown[0]!r}. The classes are {', '.join(LABELS)}.")
    return cases


def read_table(path: Path, needed: Sequence[str]) -> list[dict[str, str]]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            table = csv.DictReader(file, restval="")
            if missing := [column for column in needed if column not in (table.fieldnames or ())]:
                raise DataError(f"{path} has no column {missing[0]!r}.")
            return list(table)
    except (OSError, UnicodeError, csv.Error) as error:
        raise DataError(f"{path} cannot be read as a UTF-8 CSV file: {error}") from None


def _from_manifest(manifest: Path) -> list[Case]:
    folder = manifest.parent
    return [
        Case(
            image=folder / row["image"],
            label=row["label"].strip().lower(),
            split=row.get("split") or "test",
            group=row.get("group") or row.get("patient") or row["image"],
            source=row.get("source") or "unknown",
            lungs=folder / row["lungs"] if row.get("lungs") else None,
            lesions=folder / row["lesions"] if row.get("lesions") else None,
            lesion_kind=row.get("lesion_kind", ""),
        )
        for row in read_table(manifest, ("image", "label"))
    ]


def _from_folders(data: Path) -> list[Case]:
    return [
        Case(path, path.relative_to(data).parts[0].lower(), "test", str(path), "unknown")
        for path in sorted(data.glob("*/**/*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(data).parts)
    ]


def in_split(cases: Sequence[Case], *splits: str) -> list[Case]:
    chosen = [case for case in cases if case.split in splits]
    if not chosen:
        raise DataError(f"The data has no films in the split {' or '.join(splits)}.")
    return chosen


def read_mask(path: Path) -> np.ndarray:
    """0 or 255, so that it can be resampled like a film."""
    with Image.open(path) as image:
        return (np.asarray(image.convert("L")) > 0).astype(np.uint8) * 255


def balanced_odds(cases: Sequence[Case], shares: dict[str, float]) -> np.ndarray:
    """Each case's chance to be drawn: classes by `shares`, their sources by root of size."""
    sizes = Counter((case.label, case.source) for case in cases)
    odds = np.array([sizes[case.label, case.source] ** -0.5 for case in cases])
    labels = np.array([case.label for case in cases])
    for label in set(labels):
        odds[labels == label] *= shares[label] / odds[labels == label].sum()
    return odds / odds.sum()


def class_of(case: Case, classes: Sequence[str]) -> str | None:
    """The right answer among a model's classes; None if it has none for this film."""
    if case.label in classes:
        return case.label
    return "non-covid" if "non-covid" in classes else None
