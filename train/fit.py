"""Train a classifier. `fit` reads top to bottom: data, model, loop, calibration, card."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from covid_eval.calibration import calibrate
from covid_eval.cases import Case, class_of
from covid_eval.plots import draw_plots
from covid_eval.summary import summarise
from covid_models.config import Calibration, Config, read_classifier
from covid_models.errors import DataError
from covid_models.imaging.preparation import Preparation
from covid_models.model import Model
from covid_models.networks.base import Network
from covid_models.outputs import CLASSES, output_count
from covid_models.runtime import inference
from covid_models.runtime.device import best_device, on_device
from covid_models.storage import store, tensors

from .data import provenance
from .data.cache import ChestCache
from .data.dataset import FeatureDataset, FilmDataset
from .engine import distributed
from .engine.checkpoint import CHECKPOINT
from .engine.loop import Schedule, blend, train
from .engine.losses import loss_of
from .publish import cards
from .recipes import AFTER_TRAINING, Recipe
from .scoring import scored

CURVE_FILMS = 160
BATCH = 4  # larger batches fall out of a CPU's cache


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
            return Config(
                self.model,
                classes,
                recipe.output,
                recipe.pooling,
                Preparation(recipe.size, view=recipe.view, blur=recipe.blur),
                Calibration([1.0] * count, [0.0] * count),
                recipe.last_block,
                knows_abnormal="normal" in labels and recipe.abnormal_weight > 0,
            )
        except ValueError as error:
            raise DataError(f"The recipe cannot be used: {error}.") from None


def with_architecture_of(folder: Path, recipe: Recipe, classes: int) -> Recipe:
    """A run that continues a model builds the same network, and feeds it the same way."""
    parent, stored = read_classifier(folder)
    own = parent.preparation
    recipe = replace(
        recipe, size=own.size, view=own.view, last_block=parent.last_block or recipe.last_block
    )
    recipe = replace(recipe, blur=own.blur or recipe.blur)
    if len(parent.classes) != classes:
        return recipe
    marks = recipe.lesion_weight or stored.get("training", {}).get("lesion_weight", 0.0)
    return replace(recipe, output=parent.output, pooling=parent.pooling, lesion_weight=marks)


def fit(run: Run, chests: ChestCache) -> Model:
    # Data
    cases = [case for case in chests.cases if case.source not in run.leave_out]
    config = run.config([case for case in cases if case.split in provenance.LEARNT_FROM])
    learn, val = (chests.among(_with_every_class(cases, s, config)) for s in ("train", "val"))
    recipe = run.recipe.sized_for(len(learn.cases))
    dataset = FilmDataset(learn, recipe, config.preparation, run.seed)
    settings = asdict(recipe) | {
        "model": run.model,
        "classes": config.classes,
        "seed": run.seed,
        "leave_out": run.leave_out,
        "train_films": len(learn.cases),
        "data": _names_digest(cases),
        "splits": provenance.split_digest(chests.cases),
    }

    # Model
    torch.manual_seed(run.seed)
    network, teacher, lineage = config.build(), None, {}
    if run.start_from:
        earlier = _start_from(run.start_from, config, network)
        settings["start_from"] = {k: v for k, v in earlier["training"].items() if k != "curve"}
        lineage = {"licence": cards.licence_of(run.start_from)}
    else:
        tensors.load_imagenet(network)
    start = copy.deepcopy(network.state_dict())
    if run.teacher:
        teacher, settings["teacher"] = _teacher(run.teacher, config, network)

    # Loop
    watched = [case for case in val.cases if class_of(case, config.classes)]
    watched = watched[:: 1 + len(watched) // CURVE_FILMS]
    curve = train(
        network,
        FeatureDataset(dataset, network) if network.frozen_layers else dataset,
        lambda batch: loss_of(network, config, recipe, batch, teacher),
        lambda: {"val_accuracy": _accuracy(network, config, val.among(watched))},
        Schedule(recipe.films, recipe.batch, recipe.rate, run.seed, recipe.decay, recipe.averaging),
        run.out / CHECKPOINT,
        {name: value for name, value in settings.items() if name not in AFTER_TRAINING},
    )

    if run.start_from and _has_the_same_head(read_classifier(run.start_from)[0], config):
        blend(network.state_dict(), start, recipe.start_share)

    # Calibration, of the weights as they are stored: in half precision
    main = distributed.is_main_process()
    (sha256,) = distributed.all_gather([tensors.write_tensors(run.out, network)] if main else [])
    tensors.read_tensors(run.out, network, sha256)
    outputs, heat = _forward(network, config, val)
    calibration = calibrate(config, val.cases, outputs, heat.max((2, 3)), recipe.covid_weight)
    config = replace(config, calibration=calibration)
    stored = asdict(config) | lineage | {"sha256": sha256, "training": settings | {"curve": curve}}
    stored["scout"] = store.read_config(store.SCOUT)["sha256"]
    runner = inference.eager(inference.classifier_forward(network, config.output))
    model = Model(config.architecture, config, runner, run.out, stored)

    # Card, with figures on val
    if main:
        records = [
            scored(case, model.interpret(val[case], computed))
            for case, *computed in zip(val.cases, outputs, heat, strict=True)
        ]
        figures = stored["figures"] = {"val": summarise(records, model.classes)}
        store.write_config(run.out, stored)
        provenance.write_split(run.out, chests.cases)
        draw_plots(run.out / store.PLOTS, "val", records, model.classes, curve)
        (run.out / store.CARD).write_text(cards.model_card(model, figures), encoding="utf-8")
    return model


def _with_every_class(cases: Sequence[Case], split: str, config: Config) -> list[Case]:
    chosen = [case for case in cases if case.split == split]
    if missing := set(config.classes) - {class_of(case, config.classes) for case in chosen}:
        raise DataError(
            f"The split {split} has no usable {missing.pop()} film. A patient's films stay in one "
            "split, so each class needs several patients."
        )
    return chosen


def _names_digest(cases: Sequence[Case]) -> str:
    """Tells a checkpoint's films, labels and their order from others, and names no file."""
    used = [(c.image.name, c.label, c.split) for c in cases if c.split in provenance.LEARNT_FROM]
    return hashlib.sha256(ascii(used).encode()).hexdigest()[:12]


def _has_the_same_head(one: Config, other: Config) -> bool:
    return all(getattr(one, k) == getattr(other, k) for k in ("classes", "output", "pooling"))


def _start_from(folder: Path, config: Config, network: Network) -> dict[str, Any]:
    """Take an earlier model's trunk, and its head too if that fits. Gives its config.json."""
    earlier, stored = read_classifier(folder)
    if earlier.architecture != config.architecture:
        raise DataError(f"{folder} holds {earlier.architecture}, not {config.architecture}.")
    if earlier.last_block and not config.last_block:
        raise DataError(f"{folder} has a trained last block. Add `--set last_block=true`.")
    before = inference.stored_network(folder)
    if _has_the_same_head(earlier, config):
        network.load_state_dict(before.state_dict())
    else:
        network.trunk.load_state_dict(before.trunk.state_dict())
    return stored


def _teacher(folder: Path, config: Config, student: Network) -> tuple[Network, str]:
    """The network, and its name for the card."""
    own, stored = read_classifier(folder)
    if student.frozen_layers:
        raise DataError("A network with frozen convolutions takes no teacher.")
    for what in ("classes", "output", "preparation"):
        if getattr(own, what) != getattr(config, what):
            raise DataError(f"The teacher in {folder} differs from this run in its {what}.")
    name = f"{own.architecture} {stored['sha256'][:12]}"
    return on_device(inference.stored_network(folder), best_device()), name


def _forward(network: Network, config: Config, chests: ChestCache) -> tuple[np.ndarray, np.ndarray]:
    """Every film's outputs and Grad-CAM, before calibration."""
    own, parts = distributed.shard(chests.cases), []
    forward = inference.classifier_forward(network, config.output)
    for start in tqdm(range(0, len(own), BATCH), "val", delay=20, mininterval=5, leave=False):
        films = np.stack([config.preparation(chests[case]) for case in own[start : start + BATCH]])
        outputs, heat, *_ = forward(torch.from_numpy(films).to(best_device()))
        parts.append((outputs.cpu().numpy(), heat.cpu().numpy()))
    all_outputs, all_heat = zip(*distributed.all_gather(parts), strict=True)
    return np.concatenate(all_outputs), np.concatenate(all_heat)


def _accuracy(network: Network, config: Config, chests: ChestCache) -> float:
    called = config.probabilities(_forward(network, config, chests)[0])[0].argmax(1)
    truths = [class_of(case, config.classes) for case in chests.cases]
    return float(np.mean(np.array(config.classes)[called] == np.array(truths)))
