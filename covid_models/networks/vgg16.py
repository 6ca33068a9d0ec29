"""VGG-16 whose ImageNet convolutions are frozen, all or up to the last block, and a 512-64-outputs head."""

from torch import nn

from covid_models.networks.base import LinearHead, Network

STAGES = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))


class Vgg16(Network):
    imagenet = "timm/vgg16.tv_in1k"
    imagenet_prefix = "features."

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = nn.Sequential()
        channels = 1
        for widths in STAGES:
            for width in widths:
                self.trunk.extend([nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)])
                channels = width
            self.trunk.append(nn.MaxPool2d(2))
        last_pool = self.trunk.pop(-1)  # Grad-CAM looks at the last convolution, ahead of it
        self.trunk.requires_grad_(False)
        self.frozen_layers = len(self.trunk)
        # The dense layers slide over the map, so that a finding counts wherever it lies.
        self.head = nn.Sequential(
            last_pool,
            nn.BatchNorm2d(channels),
            nn.Conv2d(channels, 512, 3, padding=1),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Conv2d(512, 64, 1),
            nn.ReLU(),
            LinearHead(64, outputs, pooling),
        )

    def unfreeze_last_block(self) -> None:
        self.frozen_layers = len(self.trunk) - 2 * len(STAGES[-1])
        self.trunk[self.frozen_layers :].requires_grad_(True)
