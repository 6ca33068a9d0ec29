"""MKSC: multi-kernel-size channel and spatial attention, side by side on a ResNet-18.

From the paper "COVID-19 detection from X-ray images using multi-kernel-size spatial-channel
attention network".
"""

import torch
from torch import Tensor, nn

from covid_models.networks.base import LinearHead, Network, scaled_to_peak
from covid_models.networks.resnet import IMAGENET, resnet_trunk

CHANNEL_KERNELS = (1, 3, 5)
SPATIAL_KERNELS = (3, 5, 7)


class Mksc(Network):
    imagenet = IMAGENET
    early_layers = 5

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = resnet_trunk()
        self.channel = nn.ModuleList(nn.Conv1d(1, 1, k, padding=k // 2) for k in CHANNEL_KERNELS)
        self.spatial = nn.ModuleList(nn.Conv2d(1, 1, k, padding=k // 2) for k in SPATIAL_KERNELS)
        self.head = LinearHead(2 * 512, outputs, pooling)

    def forward_features(self, films: Tensor) -> Tensor:
        return self.look(films)[0]

    def look(self, films: Tensor) -> tuple[Tensor, list[Tensor]]:
        x = self.trunk(films)
        channels = x.mean((2, 3))[:, None]  # (films, 1, channels)
        places = x.mean(1, keepdim=True)  # (films, 1, rows, columns)
        channel_gate = torch.stack([conv(channels) for conv in self.channel]).sum(0).sigmoid()
        by_kernel = [conv(places) for conv in self.spatial]
        spatial_gate = torch.stack(by_kernel).sum(0).sigmoid()
        features = torch.cat([x * channel_gate[:, 0, :, None, None], x * spatial_gate], 1)
        return features, [scaled_to_peak(gate[:, 0]) for gate in (spatial_gate, *by_kernel)]
