"""Where networks run."""

from typing import TypeVar

import torch
from torch import nn

AnyModule = TypeVar("AnyModule", bound=nn.Module)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def on_device(network: AnyModule, device: torch.device) -> AnyModule:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
