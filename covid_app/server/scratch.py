"""The one private folder in which a server keeps anything of its visitors."""

import getpass
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

LOCK = "lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed on the way out, or else by the next start: a crash releases the folder's lock."""
    prefix = f"covid-cxr-{getpass.getuser()}-"
    for old in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        if _abandoned(old):
            shutil.rmtree(old, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
    try:
        with FileLock(folder / LOCK):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _abandoned(folder: Path) -> bool:
    try:
        if folder.is_symlink() or not any(folder.iterdir()):  # empty: a server is just starting
            return False
        with FileLock(folder / LOCK, timeout=0):
            return True
    except (Timeout, OSError):
        return False
