"""What runs a weights folder: PyTorch on a GPU, or else an OpenVINO graph that needs no torch."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from covid_models import store
from covid_models.errors import UnusableWeights
from covid_models.files import cache_folder

# From one prepared picture, (1, side, side), to what passes.py computes of it.
Runner = Callable[[np.ndarray], Sequence[np.ndarray]]

# Also where the CPU has bfloat16, so that every machine gives the measured answers.
PRECISION = {"INFERENCE_PRECISION_HINT": "f32"}
WAY_OUT = "Set COVID_CXR_RUNTIME=torch to run it without one."

_PACKAGE = Path(__file__).parent
_DEFINITIONS = ("networks/*.py", "passes.py", "gradcam.py", "logits.py", "export.py")
_NOT_IN_A_GRAPH = ("figures", "training", "limits")


def runner(folder: Path) -> Runner:
    """Raises UnusableWeights with the cause."""
    if os.environ.get("COVID_CXR_RUNTIME") == "torch" or _has_gpu():
        from covid_models import device, passes

        return passes.eager(passes.stored_pass(folder, device.best_device())[0])
    path = graph_path(folder)
    if not path.exists():
        _export(folder)
    return _Graph(path)


@cache
def _has_gpu() -> bool:
    """Asking torch takes seconds, so it is asked only where a driver's tool is installed."""
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi")):
        return False
    from covid_models.device import best_device

    return best_device().type == "cuda"


def quiet_openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    return openvino


def graph_path(folder: Path) -> Path:
    """Named after all that went into the graph, so a stale one is never used."""
    config = {k: v for k, v in store.read_config(folder).items() if k not in _NOT_IN_A_GRAPH}
    digest = hashlib.sha256(store.read_bytes(folder / store.TENSORS))
    digest.update(json.dumps([config, quiet_openvino().__version__]).encode())
    for pattern in _DEFINITIONS:
        for source in sorted(_PACKAGE.glob(pattern)):
            digest.update(source.read_bytes())
    return cache_folder() / "graphs" / digest.hexdigest()[:24] / "graph.xml"


def _export(folder: Path) -> None:
    print(f"Preparing {folder.name!r} for this machine. This happens once.", file=sys.stderr)
    paths = os.pathsep.join([str(_PACKAGE.parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-P", "-m", "covid_models.export", folder],
        env=os.environ | {"PYTHONPATH": paths, "PYTHONIOENCODING": "utf-8:replace"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    if done.returncode:
        unexpected = f"No graph could be made of {folder}. {WAY_OUT}"
        raise UnusableWeights(done.stdout.strip() if done.returncode == 2 else unexpected)


class _Graph:
    def __init__(self, path: Path) -> None:
        settings = PRECISION | {"CACHE_DIR": str(path.parent)}
        try:
            compiled = quiet_openvino().Core().compile_model(path, "CPU", settings)
        except RuntimeError:
            raise UnusableWeights(f"{path.parent} is damaged. Delete it to make it anew.") from None
        self._request, self._turn = compiled.create_infer_request(), threading.Lock()

    def __call__(self, picture: np.ndarray) -> list[np.ndarray]:
        with self._turn:
            return [part[0] for part in self._request.infer(picture[None]).to_tuple()]
