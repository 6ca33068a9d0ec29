"""Grad-CAM (Selvaraju et al., 2017), without hooks: only the head is differentiated."""

import numpy as np
import torch
from torch import Tensor, nn

from covid_models.networks.base import Network
from covid_models.networks.logits import class_logits, evidence


def votes(score: Tensor, features: Tensor, learn: bool = False) -> Tensor:
    """How far each place moves a film's score: Grad-CAM before its ReLU, (films, rows, columns).

    Summing the gradient where the paper averages it keeps the map in log odds at any grid size.
    """
    (gradient,) = torch.autograd.grad(score.sum(), features, retain_graph=True, create_graph=learn)
    return (gradient.sum((2, 3), keepdim=True) * features).sum(1)


class _OnlyRisingGradient(torch.autograd.Function):
    @staticmethod
    def forward(_: object, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(_: object, *gradients: Tensor) -> Tensor:
        return gradients[0].clamp_min(0)


def guided_gradient(network: Network, output: str, film: np.ndarray, target: int) -> np.ndarray:
    """Guided backpropagation (Springenberg et al., 2015), from a class to the film's pixels."""
    with torch.inference_mode(False), torch.enable_grad():
        x = films = torch.from_numpy(film)[None].requires_grad_()
        for layer in network.trunk:
            x = layer(x)
            if isinstance(layer, nn.ReLU):
                x = _OnlyRisingGradient.apply(x)
        score = evidence(class_logits(network.forward_head(x), output))[0, target]
        return torch.autograd.grad(score, films)[0][0, 0].numpy()
