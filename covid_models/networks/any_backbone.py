"""Any of timm's backbones, convolutional or a transformer, under our linear head."""

import math
from typing import Any

import timm
import torch
from torch import Tensor, nn

from covid_models.errors import UnusableWeights
from covid_models.networks.base import LinearHead, Network


class FeatureMap(nn.Module):
    """A backbone's last features as (films, channels, rows, columns), however it lays them out."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, films: Tensor) -> Tensor:
        features: Tensor = self.backbone.forward_features(films)
        if features.ndim == 3:  # a transformer's tokens: those of the patches come last
            side = math.isqrt(features.shape[1] - getattr(self.backbone, "num_prefix_tokens", 0))
            return features[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
        channels_last = str(getattr(self.backbone, "output_fmt", "")).endswith("NHWC")
        return features.permute(0, 3, 1, 2) if channels_last else features


class TimmNetwork(Network):
    def __init__(self, outputs: int, pooling: str, name: str, size: int) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise UnusableWeights(f"The installed timm has no model named {name!r}.")
        self._name, self._size = name, size
        self.trunk = nn.Sequential(FeatureMap(self._backbone(pretrained=False)))
        with torch.no_grad():
            channels = self.trunk.eval()(torch.zeros(1, 1, size, size)).shape[1]
        self.trunk.train()
        self.head = LinearHead(channels, outputs, pooling)

    def _backbone(self, pretrained: bool) -> nn.Module:
        try:
            fixed = getattr(timm.get_pretrained_cfg(self._name), "fixed_input_size", False)
            size: dict[str, Any] = {"img_size": self._size} if fixed else {}
            return timm.create_model(self._name, pretrained, in_chans=1, num_classes=0, **size)
        except Exception as error:  # timm raises its own errors, and the Hub client's
            raise UnusableWeights(f"timm could not make {self._name}: {error}") from None

    def load_pretrained(self) -> None:
        self.trunk[0].get_submodule("backbone").load_state_dict(self._backbone(True).state_dict())
