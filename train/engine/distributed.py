"""Several processes under torchrun. With one process, each of these does the plain thing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from covid_models.runtime.device import best_device

Item = TypeVar("Item")


@contextmanager
def process_group() -> Iterator[None]:
    """Only the main process speaks on standard output."""
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "nccl" if best_device().type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(hours=2))
    try:
        if is_main_process():
            yield
        else:
            with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
                yield
        # A process aborts if it exits while a backend's thread still holds its last tensors.
        dist.barrier()
    finally:
        dist.destroy_process_group()


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def is_main_process() -> bool:
    """The main process alone writes."""
    return rank() == 0


def shard(items: Sequence[Item]) -> Sequence[Item]:
    """An unbroken stretch, so that `all_gather` restores the order. Nothing is padded."""
    return items[len(items) * rank() // world_size() : len(items) * (rank() + 1) // world_size()]


def all_gather(items: list[Item]) -> list[Item]:
    """Every process's items, for all of them. It also makes them wait for each other."""
    if world_size() == 1:
        return items
    parts: list[Any] = [None] * world_size()
    dist.all_gather_object(parts, items)
    return [item for part in parts for item in part]


class _AllReduce(torch.autograd.Function):
    """A sum over processes that can be differentiated any number of times."""

    @staticmethod
    def forward(_: object, x: Tensor) -> Tensor:
        dist.all_reduce(total := x.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(_: object, *gradients: Tensor) -> Tensor:
        return _AllReduce.apply(gradients[0])


def sum_over_processes(x: Tensor) -> Tensor:
    return _AllReduce.apply(x) if world_size() > 1 else x


class _SharedNorm(nn.BatchNorm2d):
    """Batch statistics over all processes. PyTorch's SyncBatchNorm runs on no CPU, and cannot be
    differentiated twice, as the lesion loss does to a network's head."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.running_mean is None or self.running_var is None:
            return super().forward(input)
        x = input.float()
        sums = torch.cat([x.sum((0, 2, 3)), x.new_tensor([x[:, 0].numel()])])
        totals, count = sum_over_processes(sums).tensor_split([-1])
        centred = x - (totals / count)[:, None, None]
        variance = sum_over_processes(centred.square().sum((0, 2, 3))) / count
        self.running_mean.lerp_((totals / count).detach(), 0.1)
        self.running_var.lerp_((variance * count / (count - 1)).detach(), 0.1)
        scale = self.weight * (variance + self.eps).rsqrt()
        return (centred * scale[:, None, None] + self.bias[:, None, None]).to(input.dtype)


def wrap_ddp(objective: nn.Module, trunk: nn.Module) -> nn.Module:
    """Share gradients and batch statistics, so that many processes train as one would."""
    if world_size() == 1:
        return objective
    if best_device().type == "cuda":
        nn.SyncBatchNorm.convert_sync_batchnorm(trunk)
    for layer in objective.modules():
        if type(layer) is nn.BatchNorm2d:
            layer.__class__ = _SharedNorm
    return nn.parallel.DistributedDataParallel(
        objective, forward_sync_buffers=False, find_unused_parameters=True
    )
