"""ImageNet weights from the Hub, fetching only the layers that a trunk holds."""

import json
import struct
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from covid_models.errors import UnusableWeights
from covid_models.files import cache_folder, replacing

FILE = "model.safetensors"
CHUNK = 1 << 22


def load_imagenet(trunk: nn.Module, repo: str, prefix: str) -> None:
    """Fill every layer of `trunk` that the repo has; layers that a paper adds stay as they are."""
    own = trunk.state_dict()
    path = cached_path(repo)
    if not path.exists():
        _fetch(repo, prefix, path)
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise UnusableWeights(f"{path} is damaged ({error}). Delete it to fetch it anew.") from None
    for name in own.keys() & tensors.keys():
        own[name].copy_(_for_grey(tensors[name], own[name]))


def cached_path(repo: str) -> Path:
    return cache_folder() / f"{repo.replace('/', '--')}.safetensors"


def _for_grey(tensor: Tensor, own: Tensor) -> Tensor:
    """Summing a first layer's colours equals showing it the same grey three times."""
    if tensor.ndim == 4 and own.shape[1] == 1:
        return tensor.sum(1, keepdim=True)
    return tensor


def _fetch(repo: str, prefix: str, path: Path) -> None:
    try:
        tensors = _download(repo, prefix)
    except Exception as error:  # the client raises its own errors and its HTTP library's
        raise UnusableWeights(
            f"The ImageNet layers of {repo} are not on this machine, and huggingface.co did not "
            f"send them ({type(error).__name__}). With a network, run `covid-cxr fetch` once."
        ) from error
    from safetensors.torch import save

    with replacing(path) as draft:
        draft.write_bytes(save(tensors))


def _download(repo: str, prefix: str) -> dict[str, Tensor]:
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
        tensors[name] = torch.frombuffer(data[start:end], dtype=torch.float32).view(entry["shape"])
    return tensors
