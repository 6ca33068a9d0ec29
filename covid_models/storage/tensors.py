"""A network's tensors in a weights folder. Nothing is ever unpickled."""

import hashlib
import re
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from covid_models.errors import UnusableWeights
from covid_models.networks.base import Backbone
from covid_models.storage.files import replacing
from covid_models.storage.imagenet import load_imagenet
from covid_models.storage.store import CONFIG, TENSORS, read_bytes

# Format 1 had attention blocks of our own. timm's compute the same under other names.
_RENAMED = {
    r"^(trunk\.(before\d|after\d|attention))\.squeeze\.": r"\1.fc1.",
    r"^(trunk\.(before\d|after\d|attention))\.excite\.": r"\1.fc2.",
    r"^(trunk\.attention\.channel)\.0\.": r"\1.fc1.",
    r"^(trunk\.attention\.channel)\.2\.": r"\1.fc2.",
    r"^(trunk\.attention(\.spatial)?)\.(?=weight|bias)": r"\1.conv.",
}


def with_current_names(tensors: dict[str, Tensor], network: Backbone) -> dict[str, Tensor]:
    own = network.state_dict()

    def current(name: str) -> str:
        candidates = [name, *(re.sub(old, new, name) for old, new in _RENAMED.items())]
        return next((candidate for candidate in candidates if candidate in own), name)

    return {current(name): tensor for name, tensor in tensors.items()}


def _own_tensors(network: Backbone) -> dict[str, Tensor]:
    frozen = tuple(f"trunk.{number}." for number in range(network.frozen_layers))
    return {
        name: tensor
        for name, tensor in network.state_dict().items()
        if tensor.is_floating_point() and not name.startswith(frozen)
    }


def write_tensors(folder: Path, network: Backbone) -> str:
    """Store what was trained in half precision, and return the file's SHA-256."""
    tensors = {}
    for name, tensor in _own_tensors(network).items():
        # Variances can lie outside half precision's range, and there are few of them.
        stored = tensor if name.endswith("running_var") else tensor.half()
        tensors[name] = stored.cpu().contiguous()
    data = save(tensors)
    with replacing(folder / TENSORS) as draft:
        draft.write_bytes(data)
    return hashlib.sha256(data).hexdigest()


def read_tensors(folder: Path, network: Backbone, sha256: str) -> None:
    """Fill the network wholly, or raise before anything is used."""
    path, data = folder / TENSORS, read_bytes(folder / TENSORS)
    try:
        tensors = with_current_names(load(data), network)
    except SafetensorError as error:
        raise UnusableWeights(f"{path} is cut off or damaged: {error}.") from None
    own = _own_tensors(network)
    for name in sorted(own.keys() | tensors.keys()):
        if name not in own or name not in tensors or own[name].shape != tensors[name].shape:
            raise UnusableWeights(
                f"{path} does not fit the network that {CONFIG} describes: "
                f"{name} is missing, extra or of another shape."
            )
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnusableWeights(
            f"{path} is damaged or from another run: its SHA-256 is not the one in {CONFIG}."
        )
    for name, tensor in own.items():
        tensor.copy_(tensors[name])
    if network.frozen_layers:
        load_imagenet(network, network.frozen_layers)
