"""Which number format a network trains in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def needs_loss_scaling(device: torch.device) -> bool:
    """A T4 or a V100 has fast float16, whose small gradients would vanish, and no bfloat16."""
    return device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)


def low_precision(device: torch.device, on_cpu: bool = True) -> torch.autocast:
    """A CPU without bfloat16 stays in float32, since emulating it is slower."""
    native = device.type == "cuda" or (
        on_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    )
    kind = torch.float16 if needs_loss_scaling(device) else torch.bfloat16
    return torch.autocast(device.type, kind, enabled=native)


@contextmanager
def without_denormals() -> Iterator[None]:
    """ImageNet files hold dead channels whose values underflow; Intel CPUs crawl through those."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
