"""Where downloads and graphs are cached, and writing a file safely."""

import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HOME) / "covid-cxr"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A kill leaves the old file or the new one, never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".part-{secrets.token_hex(4)}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_parts(path: Path, *names: str) -> list[bytes] | None:
    """None if the file is absent or damaged: a zip holds a checksum of each of its parts."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [archive.read(name) for name in names]
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None


def write_parts(path: Path, parts: Mapping[str, bytes], compress: bool = False) -> None:
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", method) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
