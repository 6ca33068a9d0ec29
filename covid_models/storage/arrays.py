"""A weights folder's tensors as NumPy arrays, checked against a network. Nothing is unpickled."""

import hashlib
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from covid_models.errors import UnusableWeights
from covid_models.storage.imagenet import Shapes, imagenet_arrays
from covid_models.storage.store import CONFIG, TENSORS, read_bytes

Value = TypeVar("Value")

# Format 1 had attention blocks of our own. timm's compute the same under other names.
_RENAMED = {
    r"^(trunk\.(before\d|after\d|attention))\.squeeze\.": r"\1.fc1.",
    r"^(trunk\.(before\d|after\d|attention))\.excite\.": r"\1.fc2.",
    r"^(trunk\.attention\.channel)\.0\.": r"\1.fc1.",
    r"^(trunk\.attention\.channel)\.2\.": r"\1.fc2.",
    r"^(trunk\.attention(\.spatial)?)\.(?=weight|bias)": r"\1.conv.",
}


@dataclass(frozen=True)
class Layout:
    """The tensors that a network needs, and where each comes from."""

    trained: Shapes  # from the weights folder
    frozen: Shapes  # from the ImageNet file, by their names within the trunk
    imagenet: str
    imagenet_prefix: str

    @property
    def names(self) -> list[str]:
        return [*self.trained, *(f"trunk.{name}" for name in self.frozen)]


def with_current_names(tensors: Mapping[str, Value], own: Container[str]) -> dict[str, Value]:
    def current(name: str) -> str:
        if name in own:
            return name
        candidates = (re.sub(old, new, name) for old, new in _RENAMED.items())
        return next((candidate for candidate in candidates if candidate in own), name)

    return {current(name): tensor for name, tensor in tensors.items()}


def read_arrays(folder: Path, layout: Layout, sha256: str) -> dict[str, np.ndarray]:
    """Every tensor of the layout, or an error before anything is used."""
    path, data, shapes = folder / TENSORS, read_bytes(folder / TENSORS), layout.trained
    try:
        arrays = with_current_names(load(data), shapes)
    except (SafetensorError, KeyError) as error:  # KeyError: a type that NumPy lacks
        raise UnusableWeights(f"{path} is cut off or damaged: {error}.") from None
    for name in sorted(shapes.keys() | arrays.keys()):
        if name not in shapes or name not in arrays or tuple(shapes[name]) != arrays[name].shape:
            raise UnusableWeights(
                f"{path} does not fit the network that {CONFIG} describes: "
                f"{name} is missing, extra or of another shape."
            )
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnusableWeights(
            f"{path} is damaged or from another run: its SHA-256 is not the one in {CONFIG}."
        )
    if layout.frozen:
        frozen = imagenet_arrays(layout.imagenet, layout.imagenet_prefix, layout.frozen)
        arrays |= {f"trunk.{name}": array for name, array in frozen.items()}
    return arrays
