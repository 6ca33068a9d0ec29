"""Read a chest X-ray: `covid_models.load("dam-net").predict(path)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covid_models.errors import RefusedFilm, UnreadableFilm, UnusableWeights
from covid_models.storage.store import MODELS

if TYPE_CHECKING:
    from covid_models.ensemble import consensus
    from covid_models.explain.opacity import extent
    from covid_models.explain.severity import severity
    from covid_models.model import load
    from covid_models.scout import find_chest

__all__ = [
    "MODELS",
    "RefusedFilm",
    "UnreadableFilm",
    "UnusableWeights",
    "consensus",
    "extent",
    "find_chest",
    "load",
    "severity",
]

# These import large libraries, so they wait until they are asked for.
_HOMES = {
    "load": "model",
    "find_chest": "scout",
    "consensus": "ensemble",
    "extent": "explain.opacity",
    "severity": "explain.severity",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
