"""Train a classifier, calibrate it, and write its weights folder."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from covid_models import passes, store
from covid_models.chest import shipped_finder
from covid_models.config import Calibration, Config, read_classifier
from covid_models.device import best_device, on_device
from covid_models.imagenet import load_imagenet
from covid_models.logits import class_logits
from covid_models.model import Model
from covid_models.networks.base import Network
from covid_models.outputs import CLASSES, output_count
from covid_models.passes import Raw
from covid_models.prepare import Preparation
from train import cards, team
from train.calibrate import calibrate
from train.chests import Chests
from train.data import Case, DataError, class_of
from train.draws import Draws, FrozenDraws
from train.figures import summarise
from train.loop import Schedule, train
from train.losses import loss_of
from train.plots import draw_plots
from train.recipes import Recipe
from train.scoring import scored

CURVE_FILMS = 160
BATCH = 4  # larger batches fall out of a CPU's cache
CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Run:
    model: str
    out: Path
    recipe: Recipe
    classes: int = 3
    seed: int = 0
    leave_out: tuple[str, ...] = ()  # sources kept out of training and calibration
    start_from: Path | None = None
    teacher: Path | None = None

    def check(self, cases: Sequence[Case]) -> None:
        """What can be found wrong before any film is read."""
        if (self.out / store.TENSORS).exists() and not (self.out / CHECKPOINT).exists():
            raise DataError(f"{self.out} already holds a model. Choose another --out.")
        if unknown := set(self.leave_out) - {case.source for case in cases}:
            raise DataError(f"The data has no source {unknown.pop()!r} to leave out.")
        self.config(cases)

    def config(self, cases: Sequence[Case]) -> Config:
        recipe, labels = self.recipe, {case.label for case in cases}
        if self.classes == 3 and ("non-covid" in labels or "pneumonia" not in labels):
            raise DataError("The data does not tell normal from other pneumonia. Use --classes 2.")
        two = ("non-covid" if labels & {"pneumonia", "non-covid"} else "normal", "covid")
        classes = CLASSES if self.classes == 3 else two
        count = output_count(recipe.output, classes)
        try:
            preparation = Preparation(recipe.size, view=recipe.view, blur=recipe.blur)
            neutral = Calibration([1.0] * count, [0.0] * count)
            return Config(
                self.model,
                classes,
                recipe.output,
                recipe.pooling,
                preparation,
                neutral,
                recipe.last_block,
            )
        except ValueError as error:
            raise DataError(f"The recipe cannot be used: {error}.") from None


def fit(run: Run, chests: Chests) -> Model:
    cases = [case for case in chests.cases if case.source not in run.leave_out]
    config = run.config(cases)
    learn, val = (chests.among(_with_every_class(cases, s, config)) for s in ("train", "val"))
    recipe = run.recipe.sized_for(len(learn.cases))
    torch.manual_seed(run.seed)
    network = config.build()
    settings = asdict(recipe) | {"model": run.model, "classes": config.classes, "seed": run.seed}
    settings |= {
        "leave_out": run.leave_out,
        "train_films": len(learn.cases),
        "data": _digest(cases),
    }
    if run.start_from:
        earlier, stored = read_classifier(run.start_from)
        if earlier.architecture != run.model:
            raise DataError(f"{run.start_from} holds {earlier.architecture}, not {run.model}.")
        before = passes.stored_network(run.start_from)
        if all(getattr(earlier, k) == getattr(config, k) for k in ("classes", "output", "pooling")):
            network.load_state_dict(before.state_dict())
        else:
            network.trunk.load_state_dict(before.trunk.state_dict())
        settings["start_from"] = {k: v for k, v in stored["training"].items() if k != "curve"}
    elif network.imagenet:
        load_imagenet(network.trunk, network.imagenet, network.imagenet_prefix)
    teacher = None
    if run.teacher:
        teacher, settings["teacher"] = _teacher(run.teacher, config, network)
    draws = Draws(learn, recipe, config.preparation, run.seed)
    watched = [case for case in val.cases if class_of(case, config.classes)]
    watched = watched[:: 1 + len(watched) // CURVE_FILMS]
    curve = train(
        network,
        FrozenDraws(draws, network) if network.frozen_layers else draws,
        lambda batch: loss_of(network, config, recipe, batch, teacher),
        lambda: {"val_accuracy": _accuracy(network, config, val.among(watched))},
        Schedule(recipe.films, recipe.batch, recipe.rate, run.seed, recipe.decay, recipe.averaging),
        run.out / CHECKPOINT,
        {name: value for name, value in settings.items() if name != "covid_weight"},
    )
    return _finish(run.out, network, config, val, settings | {"curve": curve})


def _teacher(folder: Path, config: Config, student: Network) -> tuple[Network, str]:
    """The network, and its name for the card."""
    own, stored = read_classifier(folder)
    if student.frozen_layers:
        raise DataError("A network with frozen convolutions takes no teacher.")
    for what in ("classes", "output", "preparation"):
        if getattr(own, what) != getattr(config, what):
            raise DataError(f"The teacher in {folder} differs from this run in its {what}.")
    name = f"{own.architecture} {stored['sha256'][:12]}"
    return on_device(passes.stored_network(folder), best_device()), name


def _finish(
    folder: Path, network: Network, config: Config, val: Chests, training: dict[str, Any]
) -> Model:
    """Calibrate the weights as they are stored, and write the card with figures on val."""
    (sha256,) = team.gathered([store.write_tensors(folder, network)] if team.leads() else [])
    store.read_tensors(folder, network, sha256)
    raw = _look(network, config, val)
    config = replace(
        config, calibration=calibrate(config, val.cases, raw, training["covid_weight"])
    )
    provenance = {"sha256": sha256, "scout": shipped_finder().config["sha256"]}
    stored = asdict(config) | provenance | {"training": training}
    run = passes.eager(passes.reading(network, config))
    model = Model(config.architecture, config, run, folder, stored)
    if team.leads():
        computed = zip(*(part.numpy() for part in passes.calibrated(raw, config)), strict=True)
        records = [
            scored(case, model.interpret(val[case], parts))
            for case, parts in zip(val.cases, computed, strict=True)
        ]
        figures = stored["figures"] = {"val": summarise(records, model.classes)}
        store.write_config(folder, stored)
        draw_plots(folder / store.PLOTS, "val", records, model.classes, training["curve"])
        (folder / store.CARD).write_text(cards.model_card(model, figures), encoding="utf-8")
    return model


def _with_every_class(cases: Sequence[Case], split: str, config: Config) -> list[Case]:
    chosen = [case for case in cases if case.split == split]
    if missing := set(config.classes) - {class_of(case, config.classes) for case in chosen}:
        raise DataError(
            f"The split {split} has no usable {missing.pop()} film. A patient's films stay in one "
            "split, so each class needs several patients."
        )
    return chosen


def _digest(cases: Sequence[Case]) -> str:
    """Tells a checkpoint's data from other data, and names no file."""
    used = [(c.image.name, c.label, c.split) for c in cases if c.split in ("train", "val")]
    return hashlib.sha256(ascii(used).encode()).hexdigest()[:12]


def _look(network: Network, config: Config, chests: Chests) -> Raw:
    own, parts = team.own_share(chests.cases), []
    for start in tqdm(range(0, len(own), BATCH), "val", delay=20, mininterval=5, leave=False):
        films = np.stack([config.preparation(chests[case]) for case in own[start : start + BATCH]])
        raw = passes.look(network, config, torch.from_numpy(films).to(best_device()))
        parts.append((raw.outputs.cpu(), raw.heat.cpu()))
    outputs, heat = zip(*team.gathered(parts), strict=True)
    return Raw(torch.cat(outputs), torch.cat(heat))


def _accuracy(network: Network, config: Config, chests: Chests) -> float:
    called = class_logits(_look(network, config, chests).outputs, config.output).argmax(1)
    truths = [class_of(case, config.classes) for case in chests.cases]
    return float(np.mean(np.array(config.classes)[called.numpy()] == np.array(truths)))
