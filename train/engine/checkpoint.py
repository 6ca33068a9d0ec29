"""All that a run needs to go on, as one safetensors file: nothing is pickled."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from covid_eval.plots import Curve
from covid_models.errors import DataError
from covid_models.networks.base import Backbone
from covid_models.storage.arrays import with_current_names
from covid_models.storage.files import replacing

from ..recipes import Recipe

CHECKPOINT = "checkpoint.safetensors"
# A run keeps the format that it began in, since that also says how its films were split.
FORMAT = 2
_NOT_IN_FORMAT_1 = ("splits",)


def read_run(path: Path) -> dict[str, Any]:
    """A checkpoint's format, step, settings and curve, without its tensors."""
    try:
        with safe_open(path, "pt") as file:
            run = dict(json.loads(file.metadata()["run"]))
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise DataError(f"{path} is cut off or damaged. Delete it to train anew.") from None
    if run.get("format") not in range(1, FORMAT + 1):
        raise DataError(
            f"{path} has format version {run.get('format')!r}, "
            f"and this release reads 1 to {FORMAT}."
        )
    return run


def began_in_format_1(out: Path) -> bool:
    """Of a run, or of the runs of a cross-validation in its subfolders."""
    paths = (path for depth in ("", "*/", "*/*/") for path in sorted(out.glob(depth + CHECKPOINT)))
    return (first := next(paths, None)) is not None and read_run(first)["format"] == 1


@dataclass
class TrainingState:
    network: Backbone
    optimiser: torch.optim.Optimizer
    average: dict[str, Tensor]
    settings: dict[str, Any]
    curve: Curve = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    format: int = FORMAT

    def save(self, path: Path, step: int) -> None:
        groups = {"network": self.network.state_dict(), "average": self.average}
        groups |= {str(n): moments for n, moments in self.optimiser.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": tensor.contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise diverged(step)
        run = {"format": self.format, "step": step, "settings": self.settings}
        run |= {"curve": self.curve, "losses": self.losses}
        with replacing(path) as draft:
            draft.write_bytes(save(tensors, {"run": json.dumps(run)}))

    def resume(self, path: Path) -> int:
        run = read_run(path)
        if changed := _differences(run, self.settings):
            raise DataError(
                f"{path.parent} holds a run with another {', '.join(changed)}. "
                "Repeat that run's options to resume it, or choose another --out."
            )
        groups: dict[str, dict[str, Tensor]] = {}
        # Read, not mapped: Windows cannot replace a file while a tensor is mapped from it.
        for key, tensor in load(path.read_bytes()).items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        self.network.load_state_dict(with_current_names(groups.pop("network"), self.average))
        for name, tensor in with_current_names(groups.pop("average"), self.average).items():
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
        self.curve, self.losses, self.format = run["curve"], run["losses"], run["format"]
        return int(run["step"])


def _differences(run: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """In both directions: leaving out an earlier --teacher is a change too."""
    # A recipe's field that is newer than the checkpoint was at its default.
    then = {k: v for k, v in asdict(Recipe()).items() if k in settings} | run["settings"]
    names = (then.keys() | settings.keys()) - set(_NOT_IN_FORMAT_1 if run["format"] == 1 else ())
    return sorted(name for name in names if then.get(name) != settings.get(name))


def diverged(step: int) -> DataError:
    return DataError(
        f"Training diverged at step {step}: its numbers are no longer finite. The last checkpoint "
        "is kept. Train again with a lower `--set rate=...` and another --out."
    )
