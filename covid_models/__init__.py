"""Read a chest X-ray: `covid_models.load("dam-net").predict(path)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covid_models.errors import RefusedFilm, UnreadableFilm, UnusableWeights
from covid_models.store import MODELS

if TYPE_CHECKING:
    from covid_models.chest import find_chest
    from covid_models.model import load
    from covid_models.opacity import extent
    from covid_models.panel import consensus

__all__ = [
    "MODELS",
    "RefusedFilm",
    "UnreadableFilm",
    "UnusableWeights",
    "consensus",
    "extent",
    "find_chest",
    "load",
]

# These import large libraries, so they wait until they are asked for.
_HOMES = {"load": "model", "find_chest": "chest", "consensus": "panel", "extent": "opacity"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
