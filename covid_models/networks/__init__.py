"""The classifiers, by the name that config.json and `--model` use. Listing them loads no torch."""

import re
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covid_models.networks.base import Network


def training_package() -> str:
    """A clone's train/ is installed as covid_train, since other projects have a `train` too."""
    return "covid_train" if find_spec("covid_train") else "train"


@dataclass(frozen=True)
class Listing:
    home: str  # FILE:CLASS in this folder, or ablations:CLASS
    title: str
    # For each map that the network's `look` gives, in order: what it does and does not mean.
    attention: dict[str, str] = field(default_factory=dict)
    guided: bool = False  # offers guided Grad-CAM
    fetches: bool = False  # downloads its frozen layers on first use
    backbone: str = ""  # the name that timm knows it by

    @property
    def module(self) -> str:
        file = self.home.partition(":")[0]
        if file == "ablations":
            return f"{training_package()}.papers.networks"
        return f"{__name__}.{file}"

    @property
    def source(self) -> Path:
        spec = find_spec(self.module)
        return Path(spec.origin if spec and spec.origin else __file__)

    def build(self, outputs: int, pooling: str = "mean", size: int = 224) -> "Network":
        kind = getattr(import_module(self.module), self.home.partition(":")[2])
        network: Network = kind(outputs, pooling, *((self.backbone, size) if self.backbone else ()))
        return network


_CAUTION = "It is the same for every class, and is not evidence of disease."
_CHANNELS = {"Channel attention": f"Where the channels that DAM-Net favours are active. {_CAUTION}"}
_PLACES = {"Spatial attention": f"The places that MKSC gives most weight. {_CAUTION}"} | {
    f"Spatial attention {k} x {k}": f"The weight that the {k} x {k} kernel alone gives. {_CAUTION}"
    for k in (3, 5, 7)
}
_EDGES = {
    "Edge attention": "The class activation map of the edge attention block for its first "
    "output, the pneumonia pattern. Despite the name, it does not trace edges."
}

NETWORKS = {
    "dam-net": Listing("dam_net:DamNet", "DAM-Net", _CHANNELS),
    "mksc": Listing("mksc:Mksc", "MKSC", _PLACES),
    "lw-covidnet": Listing("lw_covidnet:LwCovidNet", "LW-CovidNet", _EDGES),
    "vgg16": Listing("vgg16:Vgg16", "VGG-16", guided=True, fetches=True),
    "resnet18": Listing("resnet:ResNet18", "ResNet-18"),
}
# These live with the papers' runs, and are imported only if a folder names one.
NETWORKS |= {
    "densenet121": Listing("ablations:DenseNet121", "DAM-Net without attention"),
    "resnet18-se": Listing("ablations:ResNetSe", "ResNet-18 with SE"),
    "resnet18-cbam": Listing("ablations:ResNetCbam", "ResNet-18 with CBAM"),
    "resnet18-eca": Listing("ablations:ResNetEca", "ResNet-18 with ECA"),
    "lw-standard": Listing("ablations:LwStandard", "LW-CovidNet, standard convolutions", _EDGES),
    "lw-average": Listing("ablations:LwAverage", "LW-CovidNet with average pooling"),
    "lw-max": Listing("ablations:LwMax", "LW-CovidNet with max pooling"),
    "lw-paper": Listing("ablations:LwPaper", "LW-CovidNet as published", _EDGES),
    "lw-paper-standard": Listing("ablations:LwPaperStandard", "LW-CovidNet, standard", _EDGES),
    "lw-paper-average": Listing("ablations:LwPaperAverage", "LW-CovidNet, average pooling"),
    "lw-paper-max": Listing("ablations:LwPaperMax", "LW-CovidNet, max pooling"),
    "vgg16-paper": Listing("ablations:Vgg16Paper", "VGG-16 as published", fetches=True),
}


def listing_of(architecture: str) -> Listing | None:
    """Any of timm's backbones is a network too, as timm/NAME."""
    if found := re.fullmatch(r"timm/([\w.]+)", architecture):
        return Listing("any_backbone:TimmNetwork", found[1], backbone=found[1])
    return NETWORKS.get(architecture)
