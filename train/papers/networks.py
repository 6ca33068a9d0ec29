"""The papers' networks where the shipped ones depart from them, and the papers' ablations."""

from timm.layers import EcaModule
from timm.layers.cbam import CbamModule
from torch import Tensor, nn

from covid_models.networks.base import LinearHead, Network
from covid_models.networks.dam_net import DamNet, densenet_trunk, squeeze_excite
from covid_models.networks.lw_covidnet import Block, LwCovidNet, standard
from covid_models.networks.resnet import ResNet18
from covid_models.networks.vgg16 import Vgg16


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


class _AsPublished(Network):
    """Gives a kind of LW-CovidNet the paper's stem and dropout. The strides are ours."""

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__(outputs, pooling)
        self.trunk[0] = standard(1, 16, 3, stride=4, dilation=6)
        self.trunk[1] = standard(16, 24, 1)
        for layer in self.trunk:
            if isinstance(layer, nn.Dropout):
                layer.p = 0.25


class LwPaper(_AsPublished, LwCovidNet): ...


class LwPaperStandard(_AsPublished, LwStandard): ...


class LwPaperAverage(_AsPublished, LwAverage): ...


class LwPaperMax(_AsPublished, LwMax): ...


class Vgg16Paper(Vgg16):
    """With the paper's three fully connected layers, over the 7 x 7 map of a film at 224 px."""

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__(outputs, pooling)
        self.head = nn.Sequential(
            nn.Flatten(),
            *(nn.Linear(512 * 7 * 7, 512), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(512, 64), nn.ReLU(), nn.Dropout(0.5)),
            nn.Linear(64, outputs),
        )

    def forward_head(self, features: Tensor) -> Tensor:
        pooled = nn.functional.max_pool2d(features, 2)
        if pooled.shape[2] != 7:
            pooled = nn.functional.adaptive_avg_pool2d(pooled, 7)
        return self.head(pooled)
