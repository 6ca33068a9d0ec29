"""Which files of a folder or a zip are worth reading."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# Operating systems and DICOM discs leave these beside the films. The page's script uses it too.
JUNK = r"(^|[/\\])(\.(?!\.?([/\\]|$))[^/\\]*|__macosx|thumbs\.db|desktop\.ini|dicomdir)([/\\]|$)"


def is_junk(relative_path: str) -> bool:
    return re.search(JUNK, relative_path, re.IGNORECASE) is not None


def files_under(folder: Path) -> Iterator[Path]:
    """In name order, through links too, with each folder once.

    A folder that cannot be listed is yielded itself, so that it is reported.
    """
    failed: list[OSError] = []
    seen: set[Path] = set()
    for root, folders, files in os.walk(folder, onerror=failed.append, followlinks=True):
        if (real := Path(root).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_junk(name))
        yield from (Path(root, name) for name in sorted(files) if not is_junk(name))
    yield from (Path(error.filename) for error in failed)
