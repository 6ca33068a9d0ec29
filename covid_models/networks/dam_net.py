"""DAM-Net: DenseNet-121 with channel attention before and after each transition.

From "Densely attention mechanism based network for COVID-19 detection in chest X-rays".
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from covid_models.networks.base import LinearHead, Network, scaled_to_peak

GROWTH = 32
BLOCK_DEPTHS = (6, 12, 24, 16)


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, channels // reduction, 1)
        self.excite = nn.Conv2d(channels // reduction, channels, 1)
        # Equal gates at the start leave the ImageNet features in their proportions.
        for parameter in self.excite.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(self.squeeze(x.mean((2, 3), keepdim=True)).relu()).sigmoid()


class DenseLayer(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm1 = nn.BatchNorm2d(channels)
        self.conv1 = nn.Conv2d(channels, 4 * GROWTH, 1, bias=False)
        self.norm2 = nn.BatchNorm2d(4 * GROWTH)
        self.conv2 = nn.Conv2d(4 * GROWTH, GROWTH, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.conv1(self.norm1(x).relu_())
        return torch.cat([x, self.conv2(self.norm2(narrow).relu_())], 1)


class Transition(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.pool = nn.AvgPool2d(2)
        self.conv = nn.Conv2d(channels, channels // 2, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        # Both steps are linear, so pooling first gives DenseNet's result for a quarter of the work.
        return self.conv(self.pool(self.norm(x).relu_()))


class DamNet(Network):
    imagenet = "timm/densenet121.ra_in1k"
    imagenet_prefix = "features."
    early_layers = 5

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv0=nn.Conv2d(1, 64, 7, 2, 3, bias=False),
            norm0=nn.BatchNorm2d(64),
            pool0=nn.MaxPool2d(3, 2, 1),
            relu0=nn.ReLU(inplace=True),
        )
        channels = 64
        for number, depth in enumerate(BLOCK_DEPTHS, 1):
            layers[f"denseblock{number}"] = block = nn.Sequential()
            for layer in range(1, depth + 1):
                block.add_module(f"denselayer{layer}", DenseLayer(channels))
                channels += GROWTH
            if number < len(BLOCK_DEPTHS):
                layers[f"before{number}"] = SqueezeExcite(channels)
                layers[f"transition{number}"] = Transition(channels)
                channels //= 2
                layers[f"after{number}"] = SqueezeExcite(channels)
        layers.update(norm5=nn.BatchNorm2d(channels), relu5=nn.ReLU(inplace=True))
        self.trunk = nn.Sequential(layers)
        self.head = LinearHead(channels, outputs, pooling)

    def look(self, films: Tensor) -> tuple[Tensor, list[Tensor]]:
        x = films
        for name, layer in self.trunk.named_children():
            x = layer(x)
            if name == "before3":  # the deepest gated features that are still 14 x 14
                weighted = x.abs().mean(1)
        return x, [scaled_to_peak(weighted)]
