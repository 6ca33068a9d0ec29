"""A weights folder as an OpenVINO graph, which is made on first use and then needs no torch."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from covid_models.errors import UnusableWeights, is_out_of_memory
from covid_models.networks import listing_of
from covid_models.runtime.lanes import current_lanes
from covid_models.storage import store
from covid_models.storage.files import cache_folder, replacing

# Also where the CPU has bfloat16, which would move probabilities by several points.
PRECISION = {"INFERENCE_PRECISION_HINT": "f32"}
WAY_OUT = "Set COVID_CXR_RUNTIME=torch to run it without one."
NO_MEMORY = "There is too little free memory to load {}. Close other programs and try again."
LAYERS, NUMBERS, COMPILED = "graph.xml", "graph.bin", "compiled.blob"
EXPLAINED = 2  # the exit status of an export that has printed its cause

_PACKAGE = Path(__file__).parents[1]
_DEFINITIONS = (
    "networks/*.py",
    "outputs.py",
    "explain/gradcam.py",
    "runtime/inference.py",
    "runtime/export.py",
)
_NOT_IN_A_GRAPH = (
    "figures",
    "training",
    "limits",
    "calibration",
    "probes",
    "licence",
    "knows_abnormal",
    "format",
)
# Two threads that make the process's first inference together can deadlock in pybind11's set-up
# of NumPy. OpenVINO also swaps the process's locale while it reads a graph.
_loading = threading.Lock()


def quiet_openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    return openvino


def graph_path(folder: Path) -> Path:
    """Named after all that went into the graph, so a stale one is never used."""
    config = {k: v for k, v in store.read_config(folder).items() if k not in _NOT_IN_A_GRAPH}
    digest = hashlib.sha256(store.read_bytes(folder / store.TENSORS))
    config["last_block"] = bool(config.get("last_block"))  # format 1 leaves these two out
    config["preparation"] = {"blur": 0.0} | config.get("preparation", {})
    digest.update(json.dumps([config, quiet_openvino().__version__], sort_keys=True).encode())
    sources = [source for pattern in _DEFINITIONS for source in sorted(_PACKAGE.glob(pattern))]
    if listing := listing_of(str(config.get("architecture"))):
        sources.append(listing.source)
    for source in sources:
        digest.update(source.read_bytes())
    return cache_folder() / "graphs" / f"{digest.hexdigest()[:24]}.zip"


def _read_parts(path: Path, *names: str) -> list[bytes] | None:
    """None if the file is absent or damaged: a zip holds a checksum of each of its parts."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [archive.read(name) for name in names]
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None


def write_parts(path: Path, parts: Mapping[str, bytes]) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


def _settings(lanes: int) -> dict[str, Any]:
    # A pinned thread would wait for its core while a browser or a decoder has it.
    return PRECISION | {"NUM_STREAMS": lanes, "ENABLE_CPU_PINNING": False}


def compiled(layers: bytes, numbers: bytes, lanes: int = 1) -> Any:
    core = quiet_openvino().Core()
    return core.compile_model(core.read_model(layers, numbers), "CPU", _settings(lanes))


def _loaded(folder: Path, path: Path, lanes: int) -> Any:
    """Compiled for this processor, and cached so. OpenVINO's own cache has no checksum."""
    with _loading:
        core = quiet_openvino().Core()
        processor = zlib.crc32(core.get_property("CPU", "FULL_DEVICE_NAME").encode())
    ready = path.with_stem(f"{path.stem}-{processor:x}-{lanes}")
    if blob := _read_parts(ready, COMPILED):
        with _loading:
            return core.import_model(blob[0], "CPU", _settings(lanes))
    layers, numbers = _read_parts(path, LAYERS, NUMBERS) or _exported(folder, path)
    with _loading:
        model = compiled(layers, numbers, lanes)
        exported = model.export_model().getvalue()
    with suppress(OSError):  # a cache that is full or read-only just makes the next start slower
        write_parts(ready, {COMPILED: exported})
    return model


def _exported(folder: Path, path: Path) -> list[bytes]:
    print(f"Preparing {folder.name!r} for this machine. This happens once.", file=sys.stderr)
    paths = os.pathsep.join([str(_PACKAGE.parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-P", "-m", "covid_models.runtime.export", folder],
        env=os.environ | {"PYTHONPATH": paths, "PYTHONIOENCODING": "utf-8:replace"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if graph := _read_parts(path, LAYERS, NUMBERS):
        return graph
    if done.returncode == EXPLAINED:
        raise UnusableWeights(done.stdout.strip())
    # The system kills a process that takes too much, and a library may not even fit.
    if done.returncode == -9 or is_out_of_memory(RuntimeError(done.stderr)):
        raise UnusableWeights(NO_MEMORY.format(folder))
    cause = done.stderr.strip().rpartition("\n")[2]
    raise UnusableWeights(f"No graph could be made of {folder} ({cause}). {WAY_OUT}")


class Graph:
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder.absolute(), graph_path(folder)
        self._compiling = threading.Lock()
        self._idle = {current_lanes.get(): self._requests(current_lanes.get())}

    def _requests(self, lanes: int) -> SimpleQueue[Any]:
        requests: SimpleQueue[Any] = SimpleQueue()
        try:
            model = _loaded(self._folder, self._path, lanes)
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
