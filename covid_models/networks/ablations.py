"""What the papers compare their networks with: each has one part removed or replaced."""

import torch
from torch import Tensor, nn

from covid_models.networks.base import LinearHead, Network
from covid_models.networks.dam_net import DamNet, SqueezeExcite
from covid_models.networks.lw_covidnet import Block, LwCovidNet, standard
from covid_models.networks.resnet import ResNet18


class DenseNet121(DamNet):
    look = Network.look

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__(outputs, pooling)
        for name, layer in list(self.trunk.named_children()):
            if isinstance(layer, SqueezeExcite):
                delattr(self.trunk, name)


class Cbam(nn.Module):
    """Woo et al., 2018: channel attention, then spatial attention, each from means and maxima."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = channels // 16
        self.channel = nn.Sequential(
            nn.Conv2d(channels, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, channels, 1)
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.channel(x.mean((2, 3), True)) + self.channel(x.amax((2, 3), True))).sigmoid()
        return x * self.spatial(torch.stack([x.mean(1), x.amax(1)], 1)).sigmoid()


class Eca(nn.Conv1d):
    """Wang et al., 2020: channel attention from one 1-D kernel."""

    def __init__(self) -> None:
        super().__init__(1, 1, 5, padding=2, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        return input * super().forward(input.mean((2, 3))[:, None])[:, 0, :, None, None].sigmoid()


class ResNetSe(ResNet18):
    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__(outputs, pooling)
        self.trunk.add_module("attention", self.make_attention())

    def make_attention(self) -> nn.Module:
        return SqueezeExcite(512)


class ResNetCbam(ResNetSe):
    def make_attention(self) -> nn.Module:
        return Cbam(512)


class ResNetEca(ResNetSe):
    def make_attention(self) -> nn.Module:
        return Eca()


class _Standard(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.layer = standard(channels, channels, 5, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layer(x)


class LwStandard(LwCovidNet):
    depthwise = False

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__(outputs, pooling)
        for block in self.trunk:
            if isinstance(block, Block):
                block.layers = nn.ModuleList(_Standard(*block.shape) for _ in block.layers)


class LwAverage(Network):
    depthwise = True
    pool: type[nn.AdaptiveAvgPool2d | nn.AdaptiveMaxPool2d] = nn.AdaptiveAvgPool2d

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = LwCovidNet(outputs).trunk
        self.head = nn.Sequential(self.pool(1), LinearHead(256, outputs, pooling))


class LwMax(LwAverage):
    pool = nn.AdaptiveMaxPool2d
