"""VGG-16 with a 512-64-outputs head. Its convolutions are frozen, or all but the last block."""

from torch import nn
from torchvision.models.vgg import cfgs, make_layers

from covid_models.networks.base import LinearHead, Network

LAST_BLOCK = 6  # layers: three convolutions, each with its ReLU


class Vgg16(Network):
    imagenet = "timm/vgg16.tv_in1k"
    imagenet_prefix = "features."

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = make_layers(cfgs["D"])  # vgg16() would also build 120 M dense weights
        self.trunk[0] = nn.Conv2d(1, 64, 3, padding=1)
        last_pool = self.trunk.pop(-1)  # Grad-CAM looks at the last convolution, ahead of it
        self.trunk.requires_grad_(False)
        self.frozen_layers = len(self.trunk)
        # The dense layers slide over the map, so that a finding counts wherever it lies.
        self.head = nn.Sequential(
            last_pool,
            nn.BatchNorm2d(512),
            nn.Conv2d(512, 512, 3, padding=1),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Conv2d(512, 64, 1),
            nn.ReLU(),
            LinearHead(64, outputs, pooling),
        )

    def unfreeze_last_block(self) -> None:
        self.frozen_layers = len(self.trunk) - LAST_BLOCK
        self.trunk[self.frozen_layers :].requires_grad_(True)
