"""A weights folder as a compiled OpenVINO graph, which needs no torch."""

import hashlib
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from covid_models.errors import UnusableWeights, is_out_of_memory
from covid_models.runtime import templates
from covid_models.runtime.lanes import current_lanes
from covid_models.runtime.templates import Template, quiet_openvino
from covid_models.storage import store
from covid_models.storage.files import read_parts, write_parts

# Also where the CPU has bfloat16, which would move probabilities by several points.
PRECISION = {"INFERENCE_PRECISION_HINT": "f32"}
WAY_OUT = "Set COVID_CXR_RUNTIME=torch to run it without one."
NO_MEMORY = "There is too little free memory to load {}. Close other programs and try again."
COMPILED = "compiled.blob"
EXPLAINED = 2  # the exit status of an export that has printed its cause

# Two threads that make the process's first inference together can deadlock in pybind11's set-up
# of NumPy. OpenVINO also swaps the process's locale while it reads a graph.
_loading = threading.Lock()


def _settings(lanes: int) -> dict[str, Any]:
    # A pinned thread would wait for its core while a browser or a decoder has it.
    return PRECISION | {"NUM_STREAMS": lanes, "ENABLE_CPU_PINNING": False}


def compiled(model: Any, lanes: int = 1) -> Any:
    return quiet_openvino().Core().compile_model(model, "CPU", _settings(lanes))


def compiled_path(folder: Path, lanes: int) -> Path:
    """Named after all that went into the graph, so a stale one is never used."""
    with _loading:
        openvino = quiet_openvino()
        machine = openvino.__version__, openvino.Core().get_property("CPU", "FULL_DEVICE_NAME")
    digest = hashlib.sha256(store.read_bytes(folder / store.TENSORS))
    digest.update(repr([store.read_config(folder).get("sha256"), machine]).encode())
    template = templates.cached_path(folder)
    return template.with_stem(f"{template.stem}-{digest.hexdigest()[:16]}-{lanes}")


def _loaded(folder: Path, lanes: int) -> Any:
    """Compiled for this processor, and cached so. OpenVINO's own cache has no checksum."""
    path = compiled_path(folder, lanes)
    if blob := read_parts(path, COMPILED):
        with _loading:
            return quiet_openvino().Core().import_model(blob[0], "CPU", _settings(lanes))
    template = templates.find(folder) or _exported(folder)
    weights = template.weights(folder)  # which may be a download, and so holds no lock
    with _loading:
        model = compiled(template.filled(weights), lanes)
        exported = model.export_model().getvalue()
    with suppress(OSError):  # a cache that is full or read-only just makes the next start slower
        write_parts(path, {COMPILED: exported})
    return model


def _exported(folder: Path) -> Template:
    print(f"Preparing {folder.name!r} for this machine. This happens once.", file=sys.stderr)
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    done = subprocess.run(
        [sys.executable, "-P", "-m", "covid_models.runtime.export", folder],
        env=os.environ | {"PYTHONPATH": paths, "PYTHONIOENCODING": "utf-8:replace"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if template := templates.find(folder):
        return template
    if done.returncode == EXPLAINED:
        raise UnusableWeights(done.stdout.strip())
    # The system kills a process that takes too much, and a library may not even fit.
    if done.returncode == -9 or is_out_of_memory(RuntimeError(done.stderr)):
        raise UnusableWeights(NO_MEMORY.format(folder))
    cause = done.stderr.strip().rpartition("\n")[2]
    raise UnusableWeights(f"No graph could be made of {folder} ({cause}). {WAY_OUT}")


class Graph:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._compiling = threading.Lock()
        self._idle = {current_lanes.get(): self._requests(current_lanes.get())}

    def _requests(self, lanes: int) -> SimpleQueue[Any]:
        requests: SimpleQueue[Any] = SimpleQueue()
        try:
            model = _loaded(self._folder, lanes)
            with _loading:
                for _ in range(lanes):
                    requests.put(request := model.create_infer_request())
                request.infer(np.zeros(model.input().shape, np.float32))
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise UnusableWeights(NO_MEMORY.format(self._folder)) from None
            raise
        return requests

    def __call__(self, picture: np.ndarray) -> list[np.ndarray]:
        with self._compiling:
            if (lanes := current_lanes.get()) not in self._idle:
                self._idle[lanes] = self._requests(lanes)
        request = self._idle[lanes].get()
        try:
            return [part[0] for part in request.infer(picture[None]).to_tuple()]
        finally:
            self._idle[lanes].put(request)
