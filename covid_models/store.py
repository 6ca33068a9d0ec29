"""A weights folder: config.json and model.safetensors. Nothing is ever unpickled."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covid_models.errors import UnusableWeights
from covid_models.files import replacing

if TYPE_CHECKING:
    from torch import Tensor

    from covid_models.networks.base import Network
    from covid_models.networks.scout import Scout

FORMAT = 1
CONFIG = "config.json"
TENSORS = "model.safetensors"
CARD = "README.md"
PLOTS = "plots.png"
MODELS = ("dam-net", "mksc", "lw-covidnet", "vgg16")

_PACKAGE = Path(__file__).parent
# A wheel carries the weights inside the package; a checkout keeps them beside it.
SHIPPED = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnusableWeights(f"{path} cannot be opened: {error.strerror}.") from None


def read_config(folder: Path) -> dict[str, Any]:
    text = read_bytes(folder / CONFIG)
    try:
        config = json.loads(text)
    except ValueError as error:
        raise UnusableWeights(f"{folder / CONFIG} is not valid JSON: {error}.") from None
    found = config.get("format") if isinstance(config, dict) else None
    if found != FORMAT:
        raise UnusableWeights(
            f"{folder / CONFIG} has format version {found!r}, and this release reads {FORMAT}."
        )
    return dict(config)


def write_config(folder: Path, config: dict[str, Any]) -> None:
    with replacing(folder / CONFIG) as draft:
        draft.write_text(json.dumps({"format": FORMAT} | config, indent=1) + "\n", encoding="utf-8")


def _own_tensors(network: "Network | Scout") -> dict[str, "Tensor"]:
    frozen = tuple(f"trunk.{number}." for number in range(network.frozen_layers))
    return {
        name: tensor
        for name, tensor in network.state_dict().items()
        if tensor.is_floating_point() and not name.startswith(frozen)
    }


def write_tensors(folder: Path, network: "Network | Scout") -> str:
    """Store what was trained in half precision, and return the file's SHA-256."""
    from safetensors.torch import save

    tensors = {}
    for name, tensor in _own_tensors(network).items():
        # Variances can lie outside half precision's range, and there are few of them.
        stored = tensor if name.endswith("running_var") else tensor.half()
        tensors[name] = stored.cpu().contiguous()
    data = save(tensors)
    with replacing(folder / TENSORS) as draft:
        draft.write_bytes(data)
    return hashlib.sha256(data).hexdigest()


def read_tensors(folder: Path, network: "Network | Scout", sha256: str) -> None:
    """Fill the network wholly, or raise before anything is used."""
    from safetensors import SafetensorError
    from safetensors.torch import load

    from covid_models.imagenet import load_imagenet

    path, data = folder / TENSORS, read_bytes(folder / TENSORS)
    try:
        tensors = load(data)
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
    if network.frozen_layers and network.imagenet:
        load_imagenet(
            network.trunk[: network.frozen_layers], network.imagenet, network.imagenet_prefix
        )
