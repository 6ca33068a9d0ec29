"""The training loop that every network shares: seeded, resumable, on the best device present."""

import copy
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from covid_models.device import best_device, on_device
from covid_models.files import replacing
from train import team
from train.data import DataError

CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 60
REPORTS = 8

Batch = dict[str, Tensor]
Curve = list[dict[str, float]]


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


def low_precision(device: torch.device, on_cpu: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = on_cpu and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """ImageNet files hold dead channels whose values underflow; Intel CPUs crawl through those."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def train(
    network: nn.Module,
    draws: Dataset[Any],
    loss_of: Callable[[Batch], Tensor],
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    checkpoint: Path,
    settings: dict[str, Any],
) -> Curve:
    """Train in place and return the learning curve.

    Draw number n must depend on n and the seed alone, so a resumed run ends where an unbroken
    one would. `settings` names the run: a checkpoint made with others is never resumed.
    """
    device = best_device()
    torch.backends.cudnn.benchmark = True
    on_device(network, device)
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learning, weight_decay=schedule.decay, fused=True)
    average = copy.deepcopy(network.state_dict())
    state = _State(network, optimiser, average, json.loads(json.dumps(settings)), [], [])
    first = state.resume(checkpoint) if checkpoint.exists() else 0
    if schedule.batch % team.size():
        raise DataError(f"A batch of {schedule.batch} cannot be shared by {team.size()} processes.")
    objective = team.in_step(_Objective(network, loss_of))
    loader = DataLoader(
        draws,
        schedule.batch // team.size(),
        sampler=range(
            first * schedule.batch + team.rank(), schedule.steps * schedule.batch, team.size()
        ),
        # On a CPU, workers would only take its cores. A frozen trunk's draws need the GPU.
        num_workers=8 if device.type == "cuda" and not getattr(network, "frozen_layers", 0) else 0,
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
        disable=not team.leads(),
    )
    for step, batch in enumerate(progress, first):
        torch.manual_seed(schedule.seed * 1_000_003 + step)
        network.train()
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        loss = objective({name: part.to(device, non_blocking=True) for name, part in batch.items()})
        loss.backward()
        nn.utils.clip_grad_norm_(learning, 5.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        state.losses.append(loss.item())
        if step >= averaged_from:
            _blend(average, network.state_dict(), 1 / (step - averaged_from + 1))

        done = step + 1
        if done == schedule.steps:
            network.load_state_dict(average)
        if done * REPORTS // schedule.steps > step * REPORTS // schedule.steps:
            network.eval()
            everyones = team.gathered(state.losses)
            point = {"films": done * schedule.batch, "loss": sum(everyones) / len(everyones)}
            state.curve.append({k: round(v, 4) for k, v in (point | validate()).items()})
            state.losses.clear()
            _report(state.curve[-1], checkpoint.parent)
        if team.leads() and (
            done == schedule.steps or time.monotonic() - saved > CHECKPOINT_SECONDS
        ):
            state.save(checkpoint, done)
            saved = time.monotonic()
    network.eval()
    return state.curve


class _Objective(nn.Module):
    """A whole step as one forward pass, which is what distributed training needs to see."""

    def __init__(self, network: nn.Module, loss_of: Callable[[Batch], Tensor]) -> None:
        super().__init__()
        self.network, self.loss_of = network, loss_of

    def forward(self, batch: Batch) -> Tensor:
        return self.loss_of(batch)


def _report(point: dict[str, float], folder: Path) -> None:
    if team.leads():
        tqdm.write(json.dumps(point))
        with SummaryWriter(folder / "tensorboard") as board:
            for name in point.keys() - {"films"}:
                board.add_scalar(name, point[name], point["films"])


def _blend(average: dict[str, Tensor], latest: dict[str, Tensor], share: float) -> None:
    for name, tensor in latest.items():
        if tensor.is_floating_point():
            average[name].lerp_(tensor, share)


@dataclass
class _State:
    """All that a run needs to go on, as one safetensors file: nothing is pickled."""

    network: nn.Module
    optimiser: torch.optim.Optimizer
    average: dict[str, Tensor]
    settings: dict[str, Any]
    curve: Curve
    losses: list[float]

    def save(self, path: Path, step: int) -> None:
        groups = {"network": self.network.state_dict(), "average": self.average}
        groups |= {str(n): moments for n, moments in self.optimiser.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": tensor.contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        run = {"format": CHECKPOINT_FORMAT, "step": step, "settings": self.settings}
        run |= {"curve": self.curve, "losses": self.losses}
        with replacing(path) as draft:
            save_file(tensors, draft, {"run": json.dumps(run)})

    def resume(self, path: Path) -> int:
        groups: dict[str, dict[str, Tensor]] = {}
        with safe_open(path, "pt") as file:
            run = json.loads(file.metadata()["run"])
            for key in file.keys():  # noqa: SIM118 - not a dict
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key)
        if changed := [k for k, v in self.settings.items() if run["settings"].get(k) != v]:
            raise DataError(
                f"{path.parent} holds a run with another {', '.join(changed)}. "
                "Repeat that run's options to resume it, or choose another --out."
            )
        self.network.load_state_dict(groups.pop("network"))
        for name, tensor in groups.pop("average").items():
            self.average[name].copy_(tensor)
        # The fused optimiser needs each moment laid out in memory like its parameter.
        parameters = self.optimiser.param_groups[0]["params"]
        for number, moments in groups.items():
            parameter = parameters[int(number)]
            self.optimiser.state[parameter] = {
                name: tensor.to(parameter.device)
                if name == "step"
                else torch.empty_like(parameter).copy_(tensor)
                for name, tensor in moments.items()
            }
        self.curve, self.losses = run["curve"], run["losses"]
        return int(run["step"])
