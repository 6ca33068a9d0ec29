"""A model as one PyTorch module with its calibration inside, and that module as ONNX."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from covid_models.config import Config
from covid_models.networks.base import Network
from covid_models.networks.logits import class_logits
from covid_models.storage.files import replacing


class Calibrated(nn.Module):
    """(films, 1, side, side) -> (films, classes) logits, whose softmax is the probabilities."""

    scale: Tensor
    shift: Tensor
    class_shift: Tensor

    def __init__(self, network: Network, config: Config) -> None:
        super().__init__()
        self.network, self.output = network, config.output
        self.register_buffer("scale", torch.tensor(config.calibration.scale))
        self.register_buffer("shift", torch.tensor(config.calibration.shift))
        self.register_buffer("class_shift", torch.tensor(config.class_shift))
        self.eval()

    def forward(self, films: Tensor) -> Tensor:
        outputs = self.network(films) * self.scale + self.shift
        return class_logits(outputs, self.output) + self.class_shift


def write_onnx(module: nn.Module, side: int, path: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), replacing(path) as draft:
        torch.onnx.export(
            nn.Sequential(module, nn.Softmax(1)).eval(),
            (torch.zeros(2, 1, side, side),),
            draft,
            input_names=["films"],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            external_data=False,
            verbose=False,
        )
