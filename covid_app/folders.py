"""Which files of a folder or a zip are worth reading."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

# Operating systems and DICOM discs leave these beside the films.
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "dicomdir")


def is_clutter(relative: PurePath) -> bool:
    return any(
        (part[0] == "." and part != "..") or part.lower() in CLUTTER for part in relative.parts
    )


def files_under(folder: Path, skip: Path | None = None) -> Iterator[Path]:
    """In name order. A folder that cannot be listed is yielded itself, so that it is reported."""
    skip = skip and skip.resolve()
    failed: list[OSError] = []
    for root, folders, files in os.walk(folder, onerror=failed.append):
        folders[:] = sorted(
            name
            for name in folders
            if not is_clutter(PurePath(name)) and Path(root, name).resolve() != skip
        )
        yield from (Path(root, name) for name in sorted(files) if not is_clutter(PurePath(name)))
    yield from (Path(error.filename) for error in failed)
