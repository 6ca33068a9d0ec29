"""One pass of a network, in PyTorch. It is the reference, and the fast graphs are made from it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from covid_models import gradcam, store
from covid_models.chest import KINDS
from covid_models.config import Config, read_classifier
from covid_models.device import best_device, on_device
from covid_models.logits import class_logits, evidence
from covid_models.networks.base import Network
from covid_models.networks.scout import Scout
from covid_models.runtime import Runner

Pass = Callable[[Tensor], Sequence[Tensor]]


class Raw(NamedTuple):
    """Before calibration."""

    outputs: Tensor  # (films, outputs)
    heat: Tensor  # (films, classes, rows, columns) Grad-CAM in log odds
    attention: Sequence[Tensor] = ()


def look(network: Network, config: Config, films: Tensor) -> Raw:
    with torch.no_grad():
        features, attention = network.look(films)
    with torch.enable_grad():
        outputs = network.forward_head(features.requires_grad_())
        scores = evidence(class_logits(outputs, config.output)).unbind(1)
        heat = torch.stack([gradcam.votes(score, features) for score in scores], 1)
    return Raw(outputs.detach(), heat.detach().relu(), attention)


def calibrated(raw: Raw, config: Config) -> Sequence[Tensor]:
    """The classes' probabilities, that of "abnormal", heat from 0 to 1, and the attention maps."""
    calibration = config.calibration
    outputs = raw.outputs * raw.outputs.new_tensor(calibration.scale)
    outputs = outputs + outputs.new_tensor(calibration.shift)
    # One scale for every film, so weak evidence stays weak. Only a stronger map is scaled down.
    heat = raw.heat / raw.heat.amax((2, 3), keepdim=True).clamp_min(calibration.strong_heat)
    probabilities = class_logits(outputs, config.output).softmax(1)
    return probabilities, outputs[:, -1].sigmoid(), heat, *raw.attention


def reading(network: Network, config: Config) -> Pass:
    return lambda films: calibrated(look(network, config, films), config)


def glance(scout: Scout) -> Pass:
    def run(films: Tensor) -> Sequence[Tensor]:
        seen = scout(films)
        return seen.kind.softmax(1), seen.pose, seen.masks, scout.strangeness(seen.look)

    return run


def stored_network(folder: Path) -> Network:
    config, stored = read_classifier(folder)
    with torch.inference_mode(False):
        network = config.build()
        store.read_tensors(folder, network, stored["sha256"])
        return network.eval().requires_grad_(False)


def stored_scout(folder: Path) -> Scout:
    stored = store.read_config(folder)
    scout = Scout(len(stored.get("kinds", KINDS[:5]))).eval().requires_grad_(False)
    store.read_tensors(folder, scout, stored["sha256"])
    return scout


def stored_pass(folder: Path, device: torch.device) -> tuple[Pass, int]:
    """What a weights folder computes, and the side of the pictures that it takes."""
    stored = store.read_config(folder)
    if stored.get("architecture") == "scout":
        return glance(on_device(stored_scout(folder), device)), Scout.size
    config, _ = read_classifier(folder)
    return reading(on_device(stored_network(folder), device), config), config.preparation.size


def eager(run: Pass) -> Runner:
    def on_arrays(picture: np.ndarray) -> list[np.ndarray]:
        with torch.inference_mode(False):
            parts = run(torch.from_numpy(picture)[None].to(best_device()))
        return [part[0].contiguous().cpu().numpy() for part in parts]

    return on_arrays
