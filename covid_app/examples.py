"""Films to try and to teach with: one that is installed, a folder's, a lecturer's cases, and
openly licensed cases that are downloaded from their publishers."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import cv2
import httpx

from covid_app.errors import UnusableRequest
from covid_eval.csv_io import read_table
from covid_eval.spellings import COLUMNS, class_named, first_of
from covid_models import RefusedFilm, UnreadableFilm
from covid_models.errors import DataError
from covid_models.imaging.film import MAX_BYTES
from covid_models.imaging.geometry import Box, shrink
from covid_models.imaging.reader import looks_like_a_film, read_film
from covid_models.storage.files import cache_folder, replacing
from covid_models.storage.folders import files_under

MAX_EXAMPLES = 500
THUMBNAIL_SIDE = 160
INSTALLED = Path(str(files("data_store") / "data" / "RG1_UNCR.dcm"))
PUBLISHED = Path(__file__).with_name("cases.csv")


@dataclass(frozen=True)
class Example:
    name: str  # of a case, it gives nothing away
    path: Path
    label: str = ""  # empty if the diagnosis is not known
    finding: str = ""
    note: str = ""
    patient: str = ""
    day: float | None = None
    box: Box | None = None
    credit: str = ""
    url: str = ""
    sha256: str = ""


def read_cases(sheet: Path, folder: Path | None = None) -> list[Example]:
    """The films lie beside the sheet, or in `folder` under their hashes."""
    cases = []
    for number, row in enumerate(read_table(sheet, COLUMNS["image"], COLUMNS["label"]), 1):
        file, label = (first_of(row, c) for c in ("image", "label"))
        try:
            edges = [float(edge) for edge in row.get("box", "").replace(",", " ").split()]
            if len(edges) not in (0, 4) or not all(0 <= edge <= 1 for edge in edges):
                raise ValueError("a box is four shares of the film, from 0 to 1")
            day = float(row["day"]) if row.get("day") else None
            label = class_named(label)
        except ValueError as error:
            raise UnusableRequest(f"Case {number} of {sheet}: {error}") from None
        path = folder / row["sha256"] if folder else sheet.parent / file.replace("\\", "/")
        if not folder and not path.is_file():
            raise UnusableRequest(f"Case {number} of {sheet}: {path} does not exist.")
        cases.append(
            Example(
                f"Case {number}",
                path,
                label,
                row.get("finding", ""),
                row.get("note") or row.get("notes", ""),
                row.get("patient", ""),
                day,
                Box(*edges) if edges else None,
                "; ".join(filter(None, [row.get("credit"), row.get("licence")])),
                *((row["url"], row["sha256"]) if folder else ()),
            )
        )
    return cases


def published_cases(first: int = 1) -> list[Example]:
    """In the order of their hashes: the sheet goes by diagnosis, which a number must not tell."""
    cases = sorted(read_cases(PUBLISHED, cache_folder() / "cases"), key=lambda case: case.sha256)
    return [replace(case, name=f"Case {number}") for number, case in enumerate(cases, first)]


class Examples:
    """An example's number is its place in `all`, whether it has been downloaded or not."""

    def __init__(self, folder: Path | None = None, sheet: Path | None = None) -> None:
        try:
            own = read_cases(sheet) if sheet else []
        except DataError as error:
            raise UnusableRequest(str(error)) from None
        self.all = [Example("Example DICOM", INSTALLED), *own]
        self.all += [*published_cases(len(own) + 1), *_in_folder(folder)]
        if len(own) > MAX_EXAMPLES:
            raise UnusableRequest(f"--cases takes at most {MAX_EXAMPLES} cases.")

    def present(self) -> dict[int, Example]:
        return {n: example for n, example in enumerate(self.all) if example.path.is_file()}

    def longest_series(self) -> list[Example]:
        """One patient's dated films. A lecturer's patient is never a published one's namesake."""
        series: dict[tuple[bool, str], list[Example]] = {}
        for case in self.all:
            if case.patient and case.day is not None:
                series.setdefault((bool(case.url), case.patient), []).append(case)
        return max(series.values(), key=len)

    def thumbnail(self, number: int) -> bytes:
        with suppress(KeyError, RefusedFilm, UnreadableFilm):
            return _thumbnail(self.present()[number].path)
        raise UnusableRequest("Not found.", 404)


@lru_cache(3 * MAX_EXAMPLES)
def _thumbnail(path: Path) -> bytes:
    return cv2.imencode(".jpg", shrink(read_film(path).pixels, THUMBNAIL_SIDE))[1].tobytes()


def _in_folder(folder: Path | None) -> list[Example]:
    if folder is None:
        return []
    if not folder.is_dir():
        raise UnusableRequest(f"--examples needs a folder, and {folder} is not one.")
    found = []
    for path in filter(looks_like_a_film, files_under(folder)):
        name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
        found.append(Example(name, path))
        if len(found) > MAX_EXAMPLES:
            raise UnusableRequest(f"--examples takes a folder of at most {MAX_EXAMPLES} films.")
    return found


def download_all(examples: list[Example]) -> dict[str, str]:
    """Gives the cause for each case that failed. One failure costs that case alone."""
    wanted = [example for example in examples if example.url and not _is_sound(example)]
    with ThreadPoolExecutor(6) as pool:
        causes = zip(wanted, pool.map(_download, wanted), strict=True)
    return {example.name: cause for example, cause in causes if cause}


def _is_sound(example: Example) -> bool:
    path = example.path
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == example.sha256


def _download(example: Example) -> str:
    data = bytearray()
    try:
        with httpx.stream("GET", example.url, follow_redirects=True, timeout=15) as reply:
            reply.raise_for_status()
            for chunk in reply.iter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    break
        if hashlib.sha256(data).hexdigest() != example.sha256:
            return "The download is not the listed film: its SHA-256 differs."
        with replacing(example.path) as draft:
            draft.write_bytes(data)
    except httpx.HTTPStatusError as error:
        return f"Its publisher answered {error.response.status_code}."
    except httpx.HTTPError:
        return "Its publisher cannot be reached: is there a network?"
    except OSError as error:
        return f"It cannot be saved: {error.strerror}."
    return ""
