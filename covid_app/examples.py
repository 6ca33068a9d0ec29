"""Films to try: one that is installed, a folder's, and a few from their publishers."""

import csv
import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import httpx

from covid_app.errors import UnusableRequest
from covid_models.imaging.film import MAX_BYTES
from covid_models.storage.folders import files_under

MAX_EXAMPLES = 500


def local_examples(folder: Path | None) -> list[tuple[str, Path]]:
    """(name, file) pairs. The first is pydicom-data's chest, so there is one even offline."""
    examples = [("Example DICOM", Path(str(files("data_store") / "data" / "RG1_UNCR.dcm")))]
    if folder is not None:
        if not folder.is_dir():
            raise UnusableRequest(f"--examples needs a folder, and {folder} is not one.")
        for path in files_under(folder):
            name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
            examples.append((name, path))
            if len(examples) > MAX_EXAMPLES + 1:
                raise UnusableRequest(f"--examples takes a folder of at most {MAX_EXAMPLES} files.")
    return examples


@dataclass(frozen=True)
class Sample:
    label: str
    licence: str
    credit: str
    url: str
    sha256: str


def published_samples() -> list[Sample]:
    table = (files("covid_app") / "samples.csv").read_text(encoding="utf-8")
    return [Sample(**row) for row in csv.DictReader(table.splitlines())]


@cache
def download(sample: Sample) -> bytes:
    """Once a process, and only the bytes that the listed hash describes."""
    data = bytearray()
    try:
        with httpx.stream("GET", sample.url, follow_redirects=True, timeout=15) as reply:
            reply.raise_for_status()
            for chunk in reply.iter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    break
    except httpx.HTTPStatusError as error:
        raise UnusableRequest(
            f"Its publisher answered {error.response.status_code}.", 502
        ) from None
    except httpx.HTTPError:
        raise UnusableRequest("Its publisher cannot be reached: is there a network?", 502) from None
    if hashlib.sha256(data).hexdigest() != sample.sha256:
        raise UnusableRequest("The download is not the listed film: its SHA-256 differs.", 502)
    return bytes(data)
