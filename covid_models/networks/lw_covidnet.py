"""LW-CovidNet: six blocks of dilated depth-wise separable convolutions, then edge attention.

It is trained from scratch, and shrinks its maps with strides where other networks pool.
"""

from typing import cast

import torch
from torch import Tensor, nn

from covid_models.networks.base import NEUTRAL_ODDS, LinearHead, Network

MULTIPLIER = 6
DROPOUT = 0.1
# (channels, stride, dilation). The dilation shrinks with the map, to keep the kernel inside it.
BLOCKS = ((16, 2, 6), (32, 1, 6), (48, 2, 2), (64, 1, 2), (160, 2, 1), (320, 1, 1))


def standard(
    inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Separable(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        wide = channels * MULTIPLIER
        self.depthwise = nn.Conv2d(wide, wide, 5, 1, 2 * dilation, dilation, wide, bias=False)
        self.pointwise = standard(wide, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        if self.dilation == 1:
            return x + self.pointwise(self.depthwise(torch.cat([x] * MULTIPLIER, 1)))
        # Dilated depth-wise convolutions are slow. Both steps are linear, so they fold into one.
        mix = cast(Tensor, self.pointwise[0].weight).view(x.shape[1], MULTIPLIER, -1)
        filters = self.depthwise.weight.reshape(MULTIPLIER, -1, 5, 5)
        kernel = torch.einsum("omc,mcij->ocij", mix, filters)
        folded = torch.conv2d(x, kernel, padding=2 * self.dilation, dilation=self.dilation)
        return x + self.pointwise[1:](folded)


class Block(nn.Module):
    def __init__(self, inputs: int, channels: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.shape = channels, dilation
        self.enter = standard(inputs, channels, 3 if stride > 1 else 1, stride)
        self.layers = nn.ModuleList(Separable(channels, dilation) for _ in range(4))
        self.merge = standard(4 * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        steps = [self.enter(x)]
        for layer in self.layers:
            steps.append(layer(steps[-1]))
        return steps[0] + self.merge(torch.cat(steps[1:], 1))


class EdgeAttention(nn.Module):
    """Global pooling and two dense layers weigh the channels; a last layer gives the outputs."""

    def __init__(self, channels: int, outputs: int, pooling: str) -> None:
        super().__init__()
        self.weigh = nn.Sequential(
            nn.Conv2d(channels, 64, 1), nn.ReLU(), nn.Conv2d(64, channels, 1), nn.Sigmoid()
        )
        self.classify = LinearHead(channels, outputs, pooling)

    def weighted(self, features: Tensor) -> Tensor:
        return features * self.weigh(features.mean((2, 3), keepdim=True))

    def forward(self, features: Tensor) -> Tensor:
        return self.classify(self.weighted(features))


class LwCovidNet(Network):
    depthwise = True

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = nn.Sequential(standard(1, 16, 3, 2), standard(16, 24, 3, 2))
        channels = 24
        for number, (width, stride, dilation) in enumerate(BLOCKS, 1):
            self.trunk.append(Block(channels, width, stride, dilation))
            if number > 3:
                self.trunk.append(nn.Dropout(DROPOUT))
            channels = width
        self.trunk.append(standard(channels, 256, 1))
        self.head: EdgeAttention = EdgeAttention(256, outputs, pooling)

    def look(self, films: Tensor) -> tuple[Tensor, list[Tensor]]:
        features = self.trunk(films)
        votes = torch.conv2d(self.head.weighted(features), self.head.classify.weight[:1])[:, 0]
        return features, [(votes + NEUTRAL_ODDS).sigmoid()]
