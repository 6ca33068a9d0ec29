"""ResNet-18 (He et al., 2016): the trunk of MKSC and the scout, and the cheap net for trials."""

from torch import Tensor, nn

from covid_models.networks.base import LinearHead, Network

IMAGENET = "timm/resnet18.a1_in1k"


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(
                nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
            )

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return (change + self.downsample(x)).relu_()


def stage(inputs: int, outputs: int) -> nn.Sequential:
    stride = 1 if inputs == outputs else 2
    return nn.Sequential(Residual(inputs, outputs, stride), Residual(outputs, outputs))


def resnet_trunk(stages: int = 4) -> nn.Sequential:
    """Layers are named as in the ImageNet file, so its weights load by name."""
    trunk = nn.Sequential()
    trunk.add_module("conv1", nn.Conv2d(1, 64, 7, 2, 3, bias=False))
    trunk.add_module("bn1", nn.BatchNorm2d(64))
    trunk.add_module("pool", nn.MaxPool2d(3, 2, 1))
    trunk.add_module("relu", nn.ReLU(inplace=True))  # same result after pooling, and cheaper
    widths = [64, 64, 128, 256, 512]
    for number in range(1, stages + 1):
        trunk.add_module(f"layer{number}", stage(widths[number - 1], widths[number]))
    return trunk


class ResNet18(Network):
    imagenet = IMAGENET
    early_layers = 5

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = resnet_trunk()
        self.head = LinearHead(512, outputs, pooling)
