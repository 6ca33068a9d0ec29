"""Which number format a network trains in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def low_precision(device: torch.device, on_cpu: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = on_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def without_denormals() -> Iterator[None]:
    """ImageNet files hold dead channels whose values underflow; Intel CPUs crawl through those."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
