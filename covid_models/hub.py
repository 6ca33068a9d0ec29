"""A weights folder on the Hugging Face Hub. Once fetched, it opens from the cache when offline."""

import re
from contextlib import suppress
from pathlib import Path

from covid_models import store
from covid_models.errors import UnusableWeights


def is_repo_id(name: object) -> bool:
    """USER/NAME, unless USER is a folder here: a mistyped path must not be sent to the Hub."""
    found = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", name) if isinstance(name, str) else None
    return found is not None and not Path(found[1]).exists()


def fetch(repo: str, revision: str | None) -> Path:
    from huggingface_hub import errors, hf_hub_download

    failures = (errors.HfHubHTTPError, errors.EntryNotFoundError, OSError, ValueError)
    try:
        folder = Path(hf_hub_download(repo, store.CONFIG, revision=revision)).parent
        # The folder is named after its commit, so the other files cannot come from a later one.
        hf_hub_download(repo, store.TENSORS, revision=folder.name)
    except errors.LocalEntryNotFoundError:
        raise UnusableWeights(
            f"{repo!r} is not a folder, is not in the cache, and the Hub cannot be reached."
        ) from None
    except failures as error:
        raise UnusableWeights(
            f"{repo!r} is not a folder, and the Hub did not send it ({type(error).__name__}). "
            "Check its name and revision; a private repo needs `hf auth login`."
        ) from None
    for extra in (store.CARD, store.PLOTS):
        with suppress(*failures):
            hf_hub_download(repo, extra, revision=folder.name)
    return folder
