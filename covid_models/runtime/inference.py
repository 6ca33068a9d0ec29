"""One pass of a network, in PyTorch. It is the reference, and the fast graphs are made from it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from covid_models.config import read_classifier
from covid_models.explain import gradcam
from covid_models.imaging.detector import KINDS
from covid_models.networks.base import Backbone, Network
from covid_models.networks.logits import class_logits, evidence
from covid_models.networks.scout import Scout
from covid_models.runtime.device import best_device, on_device
from covid_models.storage import store, tensors

Forward = Callable[[Tensor], Sequence[Tensor]]


def classifier_forward(network: Network, output: str) -> Forward:
    """Gives the outputs before calibration, each class's Grad-CAM in log odds, and attention."""

    def forward(films: Tensor) -> Sequence[Tensor]:
        with torch.no_grad():
            features, attention = network.look(films)
        with torch.enable_grad():
            outputs = network.forward_head(features.requires_grad_())
            scores = evidence(class_logits(outputs, output)).unbind(1)
            heat = torch.stack([gradcam.votes(score, features) for score in scores], 1)
        return outputs.detach(), heat.detach().relu(), *attention

    return forward


def scout_forward(scout: Scout) -> Forward:
    def forward(films: Tensor) -> Sequence[Tensor]:
        seen = scout(films)
        distance = scout.ood_distance(seen.features)
        return seen.kind.softmax(1), seen.pose, seen.masks, distance, seen.features

    return forward


def stored_network(folder: Path) -> Network:
    config, stored = read_classifier(folder)
    with torch.inference_mode(False):
        network = config.build()
        tensors.read_tensors(folder, network, stored["sha256"])
        return network.eval().requires_grad_(False)


def stored_scout(folder: Path) -> Scout:
    stored = store.read_config(folder)
    scout = Scout(len(stored.get("kinds", KINDS[:5]))).eval().requires_grad_(False)
    tensors.read_tensors(folder, scout, stored["sha256"])
    return scout


def stored_forward(folder: Path, device: torch.device) -> tuple[Forward, Backbone, int]:
    """What a weights folder computes, the network within that, and the side of its pictures."""
    if store.is_scout(folder):
        scout = on_device(stored_scout(folder), device)
        return scout_forward(scout), scout, Scout.size
    config, _ = read_classifier(folder)
    network = on_device(stored_network(folder), device)
    return classifier_forward(network, config.output), network, config.preparation.size


def eager(forward: Forward) -> Callable[[np.ndarray], list[np.ndarray]]:
    def on_arrays(picture: np.ndarray) -> list[np.ndarray]:
        with torch.inference_mode(False):
            parts = forward(torch.from_numpy(picture)[None].to(best_device()))
        return [part[0].contiguous().cpu().numpy() for part in parts]

    return on_arrays
