"""ResNet-18 (He et al., 2016): the trunk of MKSC and the scout, and the cheap net for trials."""

from torch import nn
from torchvision.models import resnet18

from covid_models.networks.base import LinearHead, Network

IMAGENET = "timm/resnet18.a1_in1k"


def resnet_trunk(stages: int = 4) -> nn.Sequential:
    """Layers are named as in the ImageNet file, so its weights load by name."""
    resnet, trunk = resnet18(), nn.Sequential()
    trunk.add_module("conv1", nn.Conv2d(1, 64, 7, 2, 3, bias=False))
    # The ReLU gives the same result after the pooling, for a quarter of the work.
    for name in ("bn1", "maxpool", "relu", *(f"layer{n + 1}" for n in range(stages))):
        trunk.add_module(name, resnet.get_submodule(name))
    return trunk


class ResNet18(Network):
    imagenet = IMAGENET
    early_layers = 5

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = resnet_trunk()
        self.head = LinearHead(512, outputs, pooling)
