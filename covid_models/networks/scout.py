"""The helper network: is it a frontal chest, which way up, and where are lungs and opacities."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from covid_models.imaging.detector import KINDS, SCOUT_SIDE
from covid_models.networks.base import Backbone
from covid_models.networks.resnet import IMAGENET, resnet_trunk

POSES = 8  # quarter turns anticlockwise, plus 4 if inverted


class ScoutOutput(NamedTuple):
    kind: Tensor  # (films, KINDS) logits
    pose: Tensor  # (films, POSES) logits
    masks: Tensor  # (films, 2, size / 2, size / 2) logits of lung and of opacity
    features: Tensor  # (films, 256, size / 16, size / 16)


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Scout(Backbone):
    """Three ResNet-18 stages shared by a small mask decoder and a whole-picture head."""

    size = SCOUT_SIDE
    imagenet = IMAGENET

    usual_look: Tensor  # the mean features of the training chests
    whitening: Tensor

    def __init__(self, kinds: int = len(KINDS)) -> None:
        super().__init__()
        self.trunk = resnet_trunk(stages=3)
        self.coarse = _conv(256, 64)
        self.sides = nn.ModuleList([nn.Conv2d(128, 64, 1), nn.Conv2d(64, 32, 1)])
        self.rises = nn.ModuleList([_conv(64, 32), _conv(32, 32)])
        self.masks = nn.Sequential(nn.Conv2d(32, 8, 3, padding=1), nn.PixelShuffle(2))
        # Flattened, not pooled: a chest is known by where its parts lie.
        self.whole = nn.Sequential(
            _conv(256, 64, stride=2),
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, 128),
            nn.ReLU(),
            nn.Linear(128, kinds + POSES),
        )
        self.register_buffer("usual_look", torch.zeros(256))
        self.register_buffer("whitening", torch.zeros(256, 256))

    def forward(self, films: Tensor) -> ScoutOutput:
        levels = []
        for layer in self.trunk:
            films = layer(films)
            levels.append(films)
        deepest = levels[-1]
        x = self.coarse(deepest)
        for side, rise, level in zip(self.sides, self.rises, levels[-2:-4:-1], strict=True):
            x = rise(functional.interpolate(x, scale_factor=2.0) + side(level))
        kind, pose = self.whole(deepest).tensor_split([-POSES], 1)
        return ScoutOutput(kind, pose, self.masks(x), deepest)

    def ood_distance(self, features: Tensor) -> Tensor:
        """Mahalanobis distance from the training chests: it needs no example of a wrong kind."""
        return ((features.mean((2, 3)) - self.usual_look) @ self.whitening).norm(dim=1)
