"""A weights folder on the Hugging Face Hub. Once fetched, it opens from the cache when offline."""

import errno
import re
from contextlib import suppress
from pathlib import Path

from covid_models.errors import UnusableWeights
from covid_models.storage import store


def is_repo_id(name: object) -> bool:
    """USER/NAME, unless USER is a folder here: a mistyped path must not be sent to the Hub."""
    found = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", name) if isinstance(name, str) else None
    return found is not None and not Path(found[1]).exists()


def fetch(repo: str, revision: str | None) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        folder = Path(hf_hub_download(repo, store.CONFIG, revision=revision)).parent
        # The folder is named after its commit, so the other files cannot come from a later one.
        hf_hub_download(repo, store.TENSORS, revision=folder.name)
    except errors.LocalEntryNotFoundError:
        raise UnusableWeights(
            f"{repo!r} is not a folder, is not in the cache, and the Hub cannot be reached."
        ) from None
    except Exception as error:  # the client raises its own errors and its HTTP library's
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise UnusableWeights(f"The disk is too full to download {repo!r}.") from None
        raise UnusableWeights(
            f"{repo!r} is not a folder, and the Hub did not send it ({type(error).__name__}). "
            "Check the network, and its name and revision; a private repo needs `hf auth login`."
        ) from None
    for extra in (store.CARD, store.PLOTS):
        with suppress(Exception):
            hf_hub_download(repo, extra, revision=folder.name)
    return folder
