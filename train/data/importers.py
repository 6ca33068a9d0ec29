"""Labelled films as people have them: class folders, a manifest, COVIDx lists, Cohen's table."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pydicom

from covid_eval.cases import NO_SOURCE, Case
from covid_eval.csv_io import read_table, read_text
from covid_eval.spellings import COLUMNS, class_named, first_of, split_named
from covid_models.errors import DataError
from covid_models.imaging.reader import looks_like_a_film
from covid_models.storage.folders import files_under

MASKS = re.compile(r"(.*[ _-])?masks?", re.IGNORECASE)
PATIENT_IN_NAME = re.compile(
    r"(?:person|patient|\bsub-s?)[ _-]?\d+|(?:normal2-)?\bim-\d+(?=-)", re.I
)
QU_EX_CLASSES = {"COVID-19": "covid", "Non-COVID": "pneumonia", "Normal": "normal"}
COHEN_CLASSES = {
    "No Finding": "normal",
    "Tuberculosis": "other",
    "Pneumonia/Viral/COVID-19": "covid",
    "COVID-19": "covid",
}


def read_cases(*data: Path) -> list[Case]:
    return [case for path in data for case in _read_one(path)]


def _read_one(data: Path) -> list[Case]:
    if not data.exists():
        raise DataError(f"{data} does not exist.")
    if data.is_dir() and (cases := list(_in_qu_ex(data))):
        return cases
    listings = _listings(data) if data.is_dir() else [data]
    cases = [case for listing in listings for case in _listed(listing)]
    if not (cases := cases if listings else list(_in_folders(data))):
        raise DataError(f"{data} holds no films. Give a manifest, or one folder a class.")
    return cases


def _listings(folder: Path) -> list[Path]:
    files = {path.name.lower(): path for path in sorted(folder.iterdir())}
    if "manifest.csv" in files:
        return [files["manifest.csv"]]
    if "metadata.csv" in files and "images" in files:
        return [files["metadata.csv"]]
    lists = [
        path for name, path in files.items() if re.fullmatch(r"(train|val|test)(_.*)?\.txt", name)
    ]
    if len({_split_of_list(path) for path in lists}) < len(lists):
        raise DataError(f"{folder} holds several COVIDx versions. Keep one list a split in it.")
    return lists


def _listed(path: Path) -> Iterator[Case]:
    if path.suffix.lower() == ".txt" and _split_of_list(path):
        return _in_covidx(path)
    rows = read_table(path, COLUMNS["image"], COLUMNS["label"])
    if rows and {"patientid", "finding", "modality", "view", "filename"} <= rows[0].keys():
        return _in_cohen(path, rows)
    return _in_manifest(path, rows)


def _in_manifest(path: Path, rows: list[dict[str, str]]) -> Iterator[Case]:
    def file(name: str) -> Path | None:
        return path.parent / name.replace("\\", "/") if name else None

    for number, row in enumerate(rows, 1):
        image, label, split, group, source = (first_of(row, column) for column in COLUMNS)
        if not ((film := file(image)) and label):
            raise DataError(f"Film {number} of {path} has no `image` or no `label`.")
        if split and not (split_named(split) or split.lower() == "external"):
            raise DataError(f"Unknown split {split!r}. Use train, val, test or external.")
        yield Case(
            film,
            class_named(label),
            split_named(split) or split.lower(),
            group or _patient(film, image),
            source or NO_SOURCE,
            file(row.get("lungs", "")),
            file(row.get("lesions", "")),
            row.get("lesion_kind", ""),
            row.get("finding", ""),
        )


def _split_of_list(path: Path) -> str | None:
    return split_named(path.stem.partition("_")[0])


def _in_covidx(path: Path) -> Iterator[Case]:
    """Each line is: patient, file, class and, in later versions, source."""
    split = _split_of_list(path) or ""
    folder = path.parent / split if (path.parent / split).is_dir() else path.parent
    # Both the patient and the file may hold spaces, so the line is read from its end.
    layout = re.compile(r"(.+?\.[A-Za-z]{3,5})\s+(\S+)(?:\s+(\S+))?")
    for line in filter(None, map(str.strip, read_text(path).splitlines())):
        if not (found := layout.fullmatch(line)) or len(words := found[1].split()) < 2:
            raise DataError(f"{path} has a line that is not 'patient file class': {line!r}.")
        cuts = range(1, len(words))
        cut = next((n for n in cuts if (folder / " ".join(words[n:])).exists()), 1)
        label = {"positive": "covid", "negative": "non-covid"}.get(found[2].lower(), found[2])
        source = found[3] or NO_SOURCE
        patient = " ".join([source, *words[:cut]])
        yield Case(folder / " ".join(words[cut:]), class_named(label), split, patient, source)


def _in_cohen(path: Path, rows: list[dict[str, str]]) -> Iterator[Case]:
    skipped: Counter[str] = Counter()
    for row in rows:
        finding = row["finding"]
        label = COHEN_CLASSES.get(finding, "pneumonia" if finding.startswith("Pneumonia") else "")
        if row["modality"] != "X-ray" or not row["view"].startswith(("AP", "PA")):
            skipped["not a frontal X-ray"] += 1
        elif not label:
            skipped[f"finding {finding!r}"] += 1
        else:
            site = re.search(r"//(?:www\.)?([^/]+)", row.get("url", ""))
            image = path.parent / (row.get("folder") or "images") / row["filename"]
            patient = re.sub(r"(?<=\d)[a-z]$", "", row["patientid"])  # 331a and 331b are one
            yield Case(image, label, "", patient, site[1] if site else NO_SOURCE)
    for reason, count in skipped.items():
        print(f"Skipped {count} rows of {path.name}: {reason}.", file=sys.stderr)


def _in_qu_ex(data: Path) -> Iterator[Case]:
    """COVID-QU-Ex: SPLIT/CLASS/{images, lung masks, infection masks}, in two parts.

    The part with infection masks repeats films of the other, and adds only those masks.
    """
    found = (
        path for depth in range(6) for path in data.glob("*/" * depth + "Non-COVID/lung masks")
    )
    splits = sorted(
        (path.parents[1] for path in found), key=lambda p: (any(p.glob("*/infection masks")), p)
    )
    lesions = {
        mask.name: mask for split in splits for mask in split.glob("COVID-19/infection masks/*")
    }
    seen = set()
    for split, (name, label) in product(splits, QU_EX_CLASSES.items()):
        for film in _films_under(folder) if (folder := split / name / "images").is_dir() else ():
            if (name, film.name) not in seen:
                seen.add((name, film.name))
                lungs = split / name / "lung masks" / film.name
                yield Case(
                    film,
                    label,
                    split_named(split.name) or "",
                    _patient(film, f"{name}/{film.name}"),
                    lungs=lungs if lungs.is_file() else None,
                    lesions=lesions.get(film.name) if label == "covid" else None,
                )


def _in_folders(data: Path) -> Iterator[Case]:
    """[split/]class/.../film, or class/split/.../film, under any one wrapping folder."""
    films = [film.relative_to(data) for film in _films_under(data) if film.parent != data]
    depth = 0
    while len(tops := {film.parts[depth] for film in films}) == 1 and _is_wrapper(tops.pop()):
        depth += 1
        films = [film for film in films if len(film.parts) > depth + 1]
    for film in films:
        folders = film.parts[depth:-1]
        split = next(filter(None, map(split_named, folders[:2])), "")
        if names := [name for name in folders if not split_named(name)]:
            yield Case(data / film, class_named(names[0]), split, _patient(data / film, str(film)))


def _is_wrapper(name: str) -> bool:
    try:
        return not split_named(name) and not class_named(name)
    except DataError:
        return True


def _films_under(folder: Path) -> Iterator[Path]:
    for path in files_under(folder):
        if path.is_dir():
            raise DataError(f"{path} cannot be listed.")
        if not any(map(MASKS.fullmatch, path.relative_to(folder).parts)) and looks_like_a_film(
            path
        ):
            yield path


def _patient(film: Path, name: str) -> str:
    """From the DICOM header or a name such as person12_virus_3. Otherwise each film is its own."""
    try:
        if patient := pydicom.dcmread(film, specific_tags=["PatientID"]).get("PatientID"):
            return f"dicom {patient}"
    except Exception:  # not DICOM, or unreadable, which is reported when the film is read
        pass
    return found[0].lower() if (found := PATIENT_IN_NAME.search(name)) else name
