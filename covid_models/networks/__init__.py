"""The classifiers, by the name that config.json and `--model` use."""

from covid_models.networks import ablations, dam_net, lw_covidnet, mksc, resnet, vgg16
from covid_models.networks.base import Network

NETWORKS: dict[str, type[Network]] = {
    "dam-net": dam_net.DamNet,
    "mksc": mksc.Mksc,
    "lw-covidnet": lw_covidnet.LwCovidNet,
    "vgg16": vgg16.Vgg16,
    "resnet18": resnet.ResNet18,
    **ablations.ABLATIONS,
}
