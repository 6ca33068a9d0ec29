"""DAM-Net: DenseNet-121 with channel attention before and after each transition.

From "Densely attention mechanism based network for COVID-19 detection in chest X-rays".
"""

from collections import OrderedDict

from timm.layers import SEModule
from torch import Tensor, nn
from torchvision.models import densenet121

from covid_models.networks.base import LinearHead, Network, scaled_to_peak


def squeeze_excite(channels: int) -> nn.Module:
    block = SEModule(channels, rd_channels=channels // 16)
    # Equal gates at the start leave the ImageNet features in their proportions.
    for parameter in block.fc2.parameters():
        nn.init.zeros_(parameter)
    return block


def densenet_trunk(attention: bool) -> nn.Sequential:
    dense = dict(densenet121().features.named_children())
    # Pooling comes ahead of the ReLU and of each transition's convolution: the same result
    # for a quarter of the work.
    layers: OrderedDict[str, nn.Module] = OrderedDict(conv0=nn.Conv2d(1, 64, 7, 2, 3, bias=False))
    layers.update((name, dense[name]) for name in ("norm0", "pool0", "relu0"))
    for number in (1, 2, 3):
        steps = dense[f"transition{number}"]
        layers[f"denseblock{number}"] = dense[f"denseblock{number}"]
        if attention:
            layers[f"before{number}"] = squeeze_excite(steps.conv.in_channels)
        layers[f"transition{number}"] = nn.Sequential(
            OrderedDict(norm=steps.norm, relu=steps.relu, pool=steps.pool, conv=steps.conv)
        )
        if attention:
            layers[f"after{number}"] = squeeze_excite(steps.conv.out_channels)
    layers.update(denseblock4=dense["denseblock4"], norm5=dense["norm5"], relu5=nn.ReLU(True))
    return nn.Sequential(layers)


class DamNet(Network):
    imagenet = "timm/densenet121.ra_in1k"
    imagenet_prefix = "features."
    added_layers = ("before", "after")
    early_layers = 5

    def __init__(self, outputs: int, pooling: str = "mean") -> None:
        super().__init__()
        self.trunk = densenet_trunk(attention=True)
        self.head = LinearHead(1024, outputs, pooling)

    def look(self, films: Tensor) -> tuple[Tensor, list[Tensor]]:
        x = films
        for name, layer in self.trunk.named_children():
            x = layer(x)
            if name == "before3":  # the deepest gated features that are still 14 x 14
                weighted = x.abs().mean(1)
        return x, [scaled_to_peak(weighted)]
