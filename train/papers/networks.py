"""What the papers compare their networks with: each has one part removed or replaced."""

from timm.layers import EcaModule
from timm.layers.cbam import CbamModule
from torch import Tensor, nn

from covid_models.networks.base import LinearHead, Network
from covid_models.networks.dam_net import DamNet, densenet_trunk, squeeze_excite
from covid_models.networks.lw_covidnet import Block, LwCovidNet, standard
from covid_models.networks.resnet import ResNet18


class DenseNet121(Network):
    imagenet = DamNet.imagenet
    imagenet_prefix = DamNet.imagenet_prefix
    early_layers = DamNet.early_layers

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = densenet_trunk(attention=False)
        self.head = LinearHead(1024, outputs, pooling)


class ResNetSe(ResNet18):
    added_layers = ("attention",)

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__(outputs, pooling)
        self.trunk.add_module("attention", self.make_attention())

    def make_attention(self) -> nn.Module:
        return squeeze_excite(512)


class ResNetCbam(ResNetSe):
    def make_attention(self) -> nn.Module:
        block = CbamModule(512, mlp_bias=True)
        # As in Woo et al., without the batch norm that timm adds.
        block.spatial.add_module("conv", nn.Conv2d(2, 1, 7, padding=3))
        return block


class ResNetEca(ResNetSe):
    def make_attention(self) -> nn.Module:
        return EcaModule(kernel_size=5)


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
