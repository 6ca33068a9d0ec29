"""Choosing what runs a weights folder."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from covid_models.runtime.graph import Graph

# From one prepared picture, (1, side, side), to what inference.py computes of it.
Runner = Callable[[np.ndarray], Sequence[np.ndarray]]


def runner(folder: Path) -> Runner:
    """Raises UnusableWeights with the cause."""
    if os.environ.get("COVID_CXR_RUNTIME") == "torch" or _has_gpu():
        from covid_models.runtime import device, inference  # torch takes seconds to import

        return inference.eager(inference.stored_forward(folder, device.best_device())[0])
    return Graph(folder)


@cache
def _has_gpu() -> bool:
    """Asking torch takes seconds, so it is asked only where a driver's tool is installed."""
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi")):
        return False
    from covid_models.runtime.device import best_device

    return best_device().type == "cuda"
