"""Between a PyTorch network and stored weights."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from covid_models.networks.base import Backbone
from covid_models.storage.arrays import Layout, read_arrays
from covid_models.storage.files import replacing
from covid_models.storage.imagenet import imagenet_arrays
from covid_models.storage.store import TENSORS


def _shapes(module: nn.Module, leaving_out: tuple[str, ...] = ()) -> dict[str, list[int]]:
    return {
        name: list(tensor.shape)
        for name, tensor in module.state_dict().items()
        if tensor.is_floating_point() and not name.startswith(leaving_out)
    }


def _fill(module: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    own = module.state_dict()
    for name, array in arrays.items():
        own[name].copy_(torch.from_numpy(array))


def layout_of(network: Backbone) -> Layout:
    frozen = tuple(f"trunk.{number}." for number in range(network.frozen_layers))
    return Layout(
        _shapes(network, frozen),
        _shapes(network.trunk[: network.frozen_layers]),
        network.imagenet or "",
        network.imagenet_prefix,
    )


def write_tensors(folder: Path, network: Backbone) -> str:
    """Store what was trained in half precision, and return the file's SHA-256."""
    own, tensors = network.state_dict(), {}
    for name in layout_of(network).trained:
        # Variances can lie outside half precision's range, and there are few of them.
        stored = own[name] if name.endswith("running_var") else own[name].half()
        tensors[name] = stored.cpu().contiguous()
    data = save(tensors)
    with replacing(folder / TENSORS) as draft:
        draft.write_bytes(data)
    return hashlib.sha256(data).hexdigest()


def read_tensors(folder: Path, network: Backbone, sha256: str) -> None:
    """Fill the network wholly, or raise before anything is used."""
    _fill(network, read_arrays(folder, layout_of(network), sha256))


def load_imagenet(network: Backbone) -> None:
    """Fill the trunk. Only what a paper adds to it is left as it is."""
    if network.imagenet:
        shapes = _shapes(network.trunk, network.added_layers)
        _fill(network.trunk, imagenet_arrays(network.imagenet, network.imagenet_prefix, shapes))
    else:
        network.load_pretrained()
