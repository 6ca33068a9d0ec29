"""Where downloads and graphs are cached, and writing a file safely."""

import secrets
from collections.abc import Iterator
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
