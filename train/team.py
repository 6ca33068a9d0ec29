"""Several processes under torchrun. With one process, each of these does the plain thing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.distributed.nn.functional import all_reduce

Item = TypeVar("Item")


@contextmanager
def joined() -> Iterator[None]:
    """Only the leader speaks on standard output."""
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    if cuda := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if cuda else "gloo", timeout=timedelta(hours=2))
    try:
        if leads():
            yield
        else:
            with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
                yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def leads() -> bool:
    """The leader alone writes."""
    return rank() == 0


def own_share(items: Sequence[Item]) -> Sequence[Item]:
    """An unbroken stretch, so that `gathered` restores the order. Nothing is padded or repeated."""
    return items[len(items) * rank() // size() : len(items) * (rank() + 1) // size()]


def gathered(items: list[Item]) -> list[Item]:
    """Every process's items, for all of them. It also makes them wait for each other."""
    if size() == 1:
        return items
    parts: list[Any] = [None] * size()
    distributed.all_gather_object(parts, items)
    return [item for part in parts for item in part]


class _SharedNorm(nn.BatchNorm2d):
    """Batch statistics over all processes. PyTorch's SyncBatchNorm runs on no CPU, and cannot be
    differentiated twice, as the lesion loss does."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.running_mean is None or self.running_var is None:
            return super().forward(input)
        x = input.float()
        mean = all_reduce(x.mean((0, 2, 3))) / size()
        centred = x - mean[:, None, None]
        variance = all_reduce(centred.square().mean((0, 2, 3))) / size()
        count = size() * x[:, 0].numel()
        self.running_mean.lerp_(mean.detach(), 0.1)
        self.running_var.lerp_(variance.detach() * count / (count - 1), 0.1)
        scale = self.weight * (variance + self.eps).rsqrt()
        return (centred * scale[:, None, None] + self.bias[:, None, None]).to(input.dtype)


def in_step(objective: nn.Module) -> nn.Module:
    """Share gradients and batch statistics, so that many processes train as one would."""
    if size() == 1:
        return objective
    for layer in objective.modules():
        if type(layer) is nn.BatchNorm2d:
            layer.__class__ = _SharedNorm
    return nn.parallel.DistributedDataParallel(
        objective, broadcast_buffers=False, find_unused_parameters=True
    )
