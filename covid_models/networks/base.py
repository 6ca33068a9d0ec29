"""What every classifier offers to training, prediction and heat maps."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

# The log odds of a lesion at a place that casts no vote. Lesion marks teach votes on this scale.
NEUTRAL_ODDS = -3.0


class Backbone(nn.Module):
    """A network whose `trunk` may start from ImageNet weights."""

    imagenet: ClassVar[str | None] = None  # Hub repo that the trunk starts from
    imagenet_prefix: ClassVar[str] = ""  # what the trunk's names start with in that file
    added_layers: ClassVar[tuple[str, ...]] = ()  # how the names that are not in it start
    # The trunk's first layers that stay at their ImageNet values, and so are never stored.
    frozen_layers: int = 0
    trunk: nn.Sequential

    def load_pretrained(self) -> None:
        """For a network that names no `imagenet` file, and fetches its first weights itself."""


class Network(Backbone):
    """Convolutions (`trunk`), then a cheap `head`. Heat maps differentiate the head alone."""

    early_layers: ClassVar[int] = 0  # how many of the trunk's layers a recipe may stop early
    depthwise: ClassVar[bool] = False  # CPUs run such convolutions faster in float32

    head: nn.Module

    def unfreeze_last_block(self) -> None:
        """Only a network with frozen layers has anything to do here."""

    def forward_features(self, films: Tensor) -> Tensor:
        """(films, 1, size, size) -> (films, channels, rows, columns)"""
        return self.trunk(films)

    def forward_head(self, features: Tensor) -> Tensor:
        """(films, channels, rows, columns) -> (films, outputs)"""
        return self.head(features)

    def forward(self, films: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(films))

    def look(self, films: Tensor) -> tuple[Tensor, list[Tensor]]:
        """In one pass: the features, and the listed attention maps (films, rows, columns)."""
        return self.forward_features(films), []


def pool(votes: Tensor, pooling: str) -> Tensor:
    """(films, outputs, rows, columns) -> (films, outputs).

    With "peak", an output follows its strongest places. A hospital's look shifts every place a
    little, which moves a mean; a lesion shifts a few places a lot. Output 1 (which kind of
    pneumonia) is about the whole pattern, so it is always a mean.
    """
    votes = votes.flatten(2)
    if pooling == "mean":
        return votes.mean(2)
    peaks = votes.logsumexp(2) - math.log(votes.shape[2])
    return torch.cat([peaks[:, :1], votes[:, 1:2].mean(2), peaks[:, 2:]], 1)


class LinearHead(nn.Conv2d):
    """One linear layer at every place, then pooling. With "mean" that is the usual classifier."""

    def __init__(self, channels: int, outputs: int, pooling: str) -> None:
        super().__init__(channels, outputs, 1)
        self.pooling = pooling
        if pooling == "peak" and self.bias is not None:
            nn.init.constant_(self.bias[:1], -2.0)  # a film where nothing votes is clear

    def forward(self, input: Tensor) -> Tensor:
        return pool(super().forward(input), self.pooling)


def scaled_to_peak(maps: Tensor) -> Tensor:
    """Stretch maps that have no natural unit to 0..1, each on its own."""
    maps = maps - maps.amin((1, 2), keepdim=True)
    return maps / maps.amax((1, 2), keepdim=True).clamp_min(1e-6)
