"""Where networks run."""

import sys
from functools import cache
from typing import TypeVar

import torch
from torch import nn

AnyModule = TypeVar("AnyModule", bound=nn.Module)


@cache
def best_device() -> torch.device:
    """A card can be there and yet too old for this build of torch, which only using it shows."""
    if torch.cuda.is_available():
        try:
            ones = torch.ones(1, 1, 3, 3, device="cuda")
            torch.conv2d(ones, ones).relu().item()
            return torch.device("cuda")
        except (RuntimeError, AssertionError) as error:
            cause = str(error).partition("\n")[0]
            print(f"The GPU cannot be used ({cause}), so the CPU is.", file=sys.stderr)
    return torch.device("cpu")


def on_device(network: AnyModule, device: torch.device) -> AnyModule:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
