"""ImageNet weights from the Hub, fetching only the layers that a trunk holds."""

import hashlib
import json
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from covid_models.errors import UnusableWeights
from covid_models.storage.files import cache_folder, replacing

FILE = "model.safetensors"
CHUNK = 1 << 22

Shapes = Mapping[str, Sequence[int]]


def imagenet_arrays(repo: str, prefix: str, shapes: Shapes) -> dict[str, np.ndarray]:
    """The layers named in `shapes`. In the repo's file, their names start with `prefix`."""
    path = cached_path(repo)
    tensors = _verified(path) or _fetch(repo, prefix, path)
    found = {name: _for_grey(tensors[name], shapes[name]) for name in shapes if name in tensors}
    for name, shape in shapes.items():
        if name not in found or found[name].shape != tuple(shape):
            raise UnusableWeights(f"{repo} has no layer {name} of the shape {tuple(shape)}.")
    return found


def _verified(path: Path) -> dict[str, np.ndarray] | None:
    """None if the file is absent or damaged. One cached by release 0.1.0 has no checksum."""
    try:
        data, stated = path.read_bytes(), path.with_suffix(".sha256")
        if stated.exists() and stated.read_bytes() != hashlib.sha256(data).digest():
            return None
        return load(data)
    except (OSError, SafetensorError):
        return None


def cached_path(repo: str) -> Path:
    return cache_folder() / f"{repo.replace('/', '--')}.safetensors"


def _for_grey(tensor: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Summing a first layer's colours equals showing it the same grey three times."""
    if tensor.ndim == len(shape) == 4 and shape[1] == 1:
        return tensor.sum(1, keepdims=True)
    return tensor


def _fetch(repo: str, prefix: str, path: Path) -> dict[str, np.ndarray]:
    try:
        tensors = _download(repo, prefix)
    except MemoryError:
        raise
    except Exception as error:  # the client raises its own errors and its HTTP library's
        raise UnusableWeights(
            f"The ImageNet layers of {repo} are not on this machine, and huggingface.co did not "
            f"send them ({type(error).__name__}). With a network, run `covid-cxr fetch` once."
        ) from error
    data = save(tensors)
    with replacing(path) as draft, replacing(path.with_suffix(".sha256")) as checksum:
        draft.write_bytes(data)
        checksum.write_bytes(hashlib.sha256(data).digest())
    return tensors


def _download(repo: str, prefix: str) -> dict[str, np.ndarray]:
    """Read the file's table, then just the bytes under `prefix`: a ninth of VGG-16's file."""
    from huggingface_hub import get_session, hf_hub_url
    from tqdm import tqdm

    def read(start: int, length: int) -> bytes:
        headers = {"Range": f"bytes={start}-{start + length - 1}"}
        url = hf_hub_url(repo, FILE)
        reply = get_session().get(url, headers=headers, follow_redirects=True, timeout=30)
        reply.raise_for_status()
        if len(reply.content) != length:
            raise OSError("the server ignored the range")
        return reply.content

    (table_length,) = struct.unpack("<Q", read(0, 8))
    table = json.loads(read(8, table_length))
    wanted = {
        name.removeprefix(prefix): entry
        for name, entry in table.items()
        if name.startswith(prefix) and entry.get("dtype") == "F32"
    }
    first = min(entry["data_offsets"][0] for entry in wanted.values())
    last = max(entry["data_offsets"][1] for entry in wanted.values())
    data = bytearray()
    with tqdm(total=last - first, desc=repo, unit="B", unit_scale=True) as progress:
        for start in range(first, last, CHUNK):
            data += read(8 + table_length + start, min(CHUNK, last - start))
            progress.update(len(data) - progress.n)
    tensors = {}
    for name, entry in wanted.items():
        start, end = (offset - first for offset in entry["data_offsets"])
        tensors[name] = np.frombuffer(data[start:end], "<f4").reshape(entry["shape"])
    return tensors
