"""What runs a weights folder: PyTorch on a GPU, or else an OpenVINO graph that needs no torch."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from covid_models import store
from covid_models.errors import UnusableWeights
from covid_models.files import cache_folder

# From one prepared picture, (1, side, side), to what passes.py computes of it.
Runner = Callable[[np.ndarray], Sequence[np.ndarray]]

# Also where the CPU has bfloat16, which would move probabilities by several points.
PRECISION = {"INFERENCE_PRECISION_HINT": "f32"}
WAY_OUT = "Set COVID_CXR_RUNTIME=torch to run it without one."
LANES = 2  # films read at once

_PACKAGE = Path(__file__).parent
_DEFINITIONS = ("networks/*.py", "passes.py", "gradcam.py", "logits.py", "export.py")
_NOT_IN_A_GRAPH = ("figures", "training", "limits")
_lanes = ContextVar("lanes", default=1)
# OpenVINO puts the process in the "C" locale while it uses its cache, and then puts back what it
# found. Two threads at once would leave "C" behind, and with it ASCII as the default encoding.
_using_cache = threading.Lock()


def runner(folder: Path) -> Runner:
    """Raises UnusableWeights with the cause."""
    if os.environ.get("COVID_CXR_RUNTIME") == "torch" or _has_gpu():
        from covid_models import device, passes

        return passes.eager(passes.stored_pass(folder, device.best_device())[0])
    return _Graph(folder)


@contextmanager
def among_many(many: bool = True) -> Iterator[None]:
    """Read on a share of the cores: each film takes longer, but LANES at once finish sooner."""
    before = _lanes.set(LANES if many else 1)
    try:
        yield
    finally:
        _lanes.reset(before)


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
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder.absolute(), graph_path(folder)
        self._compiling = threading.Lock()
        self._idle = {1: self._requests(1)}

    def _requests(self, lanes: int) -> SimpleQueue[Any]:
        path = self._path
        if not path.exists():
            _export(self._folder)
        # A pinned thread would wait for its core while a browser or a decoder has it.
        settings = {
            "NUM_STREAMS": lanes,
            "ENABLE_CPU_PINNING": False,
            "CACHE_DIR": str(path.parent),
        }
        try:
            with _using_cache:
                compiled = quiet_openvino().Core().compile_model(path, "CPU", PRECISION | settings)
        except RuntimeError:
            raise UnusableWeights(f"{path.parent} is damaged. Delete it to make it anew.") from None
        requests: SimpleQueue[Any] = SimpleQueue()
        for _ in range(lanes):
            requests.put(compiled.create_infer_request())
        return requests

    def __call__(self, picture: np.ndarray) -> list[np.ndarray]:
        with self._compiling:
            if (lanes := _lanes.get()) not in self._idle:
                self._idle[lanes] = self._requests(lanes)
        request = self._idle[lanes].get()
        try:
            return [part[0] for part in request.infer(picture[None]).to_tuple()]
        finally:
            self._idle[lanes].put(request)
