"""The training loop that every network shares: seeded, resumable, on the best device present."""

import copy
import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from covid_eval.plots import Curve
from covid_models.errors import DataError
from covid_models.networks.base import Backbone
from covid_models.runtime.device import best_device, on_device
from covid_models.runtime.lanes import CORES

from . import distributed
from .checkpoint import TrainingState, diverged
from .precision import needs_loss_scaling, without_denormals

CHECKPOINT_SECONDS = 60
REPORTS = 8

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Schedule:
    films: int  # how many augmented films the network sees in all
    batch: int
    rate: float
    seed: int = 0
    decay: float = 0.02
    averaging: float = 0.0  # the closing share of steps whose weights are averaged

    @property
    def steps(self) -> int:
        return max(1, self.films // self.batch)

    def rate_at(self, step: int) -> float:
        """One cycle: a short climb, then half a cosine."""
        done = (step + 1) / self.steps
        return self.rate * min(done / 0.06, 0.51 + 0.49 * math.cos(math.pi * done))


@without_denormals()
def train(
    network: Backbone,
    dataset: Dataset[Any],
    loss_of: Callable[[Batch], Tensor],
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    checkpoint: Path,
    settings: dict[str, Any],
) -> Curve:
    """Train in place and return the learning curve.

    Sample number n must depend on n and the seed alone, so a resumed run ends where an unbroken
    one would. `settings` names the run: a checkpoint made with others is never resumed.
    """
    device = best_device()
    torch.backends.cudnn.benchmark = True
    on_device(network, device)
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learning, weight_decay=schedule.decay, fused=True)
    scaler = torch.GradScaler(device.type, enabled=needs_loss_scaling(device))
    average = copy.deepcopy(network.state_dict())
    state = TrainingState(network, optimiser, average, json.loads(json.dumps(settings)))
    first = state.resume(checkpoint) if checkpoint.exists() else 0
    if schedule.batch % distributed.world_size():
        raise DataError(
            f"A batch of {schedule.batch} cannot be shared by {distributed.world_size()} processes."
        )
    objective = distributed.wrap_ddp(_Objective(network, loss_of), network.trunk)
    loader = DataLoader(
        dataset,
        schedule.batch // distributed.world_size(),
        sampler=range(
            first * schedule.batch + distributed.rank(),
            schedule.steps * schedule.batch,
            distributed.world_size(),
        ),
        num_workers=_workers(device, network),
        pin_memory=device.type == "cuda",
    )
    averaged_from = min(schedule.steps - 1, round(schedule.steps * (1 - schedule.averaging)))
    saved = time.monotonic()
    progress = tqdm(
        loader,
        initial=first,
        total=schedule.steps,
        unit="step",
        mininterval=5,
        disable=not distributed.is_main_process(),
    )
    for step, batch in enumerate(progress, first):
        torch.manual_seed(schedule.seed * 1_000_003 + step + distributed.rank() * 2**40)
        network.train()
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        loss = objective({name: part.to(device, non_blocking=True) for name, part in batch.items()})
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        # Gradients are shared, so every process stops here together.
        finite = nn.utils.clip_grad_norm_(learning, 5.0, foreach=True).isfinite()
        if not finite and scaler.get_scale() <= 1:  # above that, the scaler skips the step
            raise diverged(step + 1)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        state.losses.append(loss.item())
        if step >= averaged_from:
            blend(average, network.state_dict(), 1 / (step - averaged_from + 1))

        done = step + 1
        if done == schedule.steps:
            network.load_state_dict(average)
        if done * REPORTS // schedule.steps > step * REPORTS // schedule.steps:
            network.eval()
            everyones = distributed.all_gather(state.losses)
            point = {"films": done * schedule.batch, "loss": sum(everyones) / len(everyones)}
            state.curve.append({k: round(v, 4) for k, v in (point | validate()).items()})
            state.losses.clear()
            _report(state.curve[-1], checkpoint.parent)
        if distributed.is_main_process() and (
            done == schedule.steps or time.monotonic() - saved > CHECKPOINT_SECONDS
        ):
            state.save(checkpoint, done)
            saved = time.monotonic()
    network.eval()
    return state.curve


def _workers(device: torch.device, network: Backbone) -> int:
    """On a CPU they would only take its cores. A frozen trunk's dataset needs the GPU itself."""
    if device.type != "cuda" or network.frozen_layers:
        return 0
    return min(max(CORES // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 1), 16)


class _Objective(nn.Module):
    """A whole step as one forward pass, which is what distributed training needs to see."""

    def __init__(self, network: nn.Module, loss_of: Callable[[Batch], Tensor]) -> None:
        super().__init__()
        self.network, self.loss_of = network, loss_of

    def forward(self, batch: Batch) -> Tensor:
        return self.loss_of(batch)


def _report(point: dict[str, float], folder: Path) -> None:
    if distributed.is_main_process():
        tqdm.write(json.dumps(point))
        with SummaryWriter(folder / "tensorboard") as board:
            for name in point.keys() - {"films"}:
                board.add_scalar(name, point[name], point["films"])


def blend(average: dict[str, Tensor], latest: dict[str, Tensor], share: float) -> None:
    for name, tensor in latest.items():
        if tensor.is_floating_point():
            average[name].lerp_(tensor.to(average[name].device), share)
