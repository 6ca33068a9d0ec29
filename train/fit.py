"""Train a classifier, calibrate it, and write its weights folder."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from covid_models import store
from covid_models.chest import shipped_finder
from covid_models.config import Calibration, Config
from covid_models.imagenet import load_imagenet
from covid_models.model import Model, Raw, load
from covid_models.outputs import CLASSES, class_logits, output_count
from covid_models.prepare import Preparation
from train.calibrate import calibrate
from train.chests import Chests
from train.data import Case, DataError, class_of, in_split, read_cases
from train.draws import Draws, FrozenDraws
from train.loop import Schedule, train
from train.losses import loss_of
from train.recipes import Recipe

CURVE_FILMS = 160
CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Run:
    model: str
    data: Path
    out: Path
    recipe: Recipe
    classes: int = 3
    seed: int = 0
    leave_out: tuple[str, ...] = ()  # sources kept out of training and calibration
    start_from: Path | None = None


def fit(run: Run) -> None:
    if (run.out / store.TENSORS).exists() and not (run.out / CHECKPOINT).exists():
        raise DataError(f"{run.out} already holds a model. Choose another --out.")
    cases = read_cases(run.data)
    if unknown := set(run.leave_out) - {case.source for case in cases}:
        raise DataError(f"The data has no source {unknown.pop()!r} to leave out.")
    cases = [case for case in cases if case.source not in run.leave_out]
    recipe = run.recipe
    config = _config(run, {case.label for case in cases})
    learn, val = (_usable(in_split(cases, split), config) for split in ("train", "val"))
    torch.manual_seed(run.seed)
    network = config.build()
    settings = asdict(recipe) | {"model": run.model, "classes": config.classes, "seed": run.seed}
    settings |= {"leave_out": run.leave_out, "train_films": len(learn.cases)}
    if run.start_from:
        earlier = load(run.start_from)
        if earlier.config.architecture != run.model:
            raise DataError(
                f"{run.start_from} holds {earlier.config.architecture}, not {run.model}."
            )
        network.trunk.load_state_dict(earlier.network.trunk.state_dict())
        settings["start_from"] = {
            k: v for k, v in earlier.stored["training"].items() if k != "curve"
        }
    elif network.imagenet:
        load_imagenet(network.trunk, network.imagenet, network.imagenet_prefix)
    model = Model(run.model, network, config)
    draws = Draws(learn, recipe, config.preparation, run.seed)
    watched = val.cases[:: 1 + len(val.cases) // CURVE_FILMS]
    curve = train(
        network,
        FrozenDraws(draws, network) if network.frozen_trunk else draws,
        lambda batch: loss_of(model, recipe, batch),
        lambda: {"val_accuracy": _accuracy(model, val, watched)},
        Schedule(recipe.films, recipe.batch, recipe.rate, run.seed, recipe.decay, recipe.averaging),
        run.out / CHECKPOINT,
        settings,
    )
    sha256 = store.write_tensors(run.out, network)
    store.read_tensors(run.out, network, sha256)  # calibrate the weights as they are stored
    config = replace(
        config, calibration=calibrate(model, val.cases, run_all(model, val, val.cases))
    )
    provenance = {"sha256": sha256, "scout": shipped_finder().config["sha256"]}
    store.write_config(
        run.out, asdict(config) | provenance | {"training": settings | {"curve": curve}}
    )


def _config(run: Run, labels: set[str]) -> Config:
    recipe = run.recipe
    two = ("non-covid" if "pneumonia" in labels else "normal", "covid")
    classes = CLASSES if run.classes == 3 else two
    count = output_count(recipe.output, classes)
    try:
        preparation = Preparation(recipe.size, view=recipe.view)
        calibration = Calibration([1.0] * count, [0.0] * count)
        return Config(run.model, classes, recipe.output, recipe.pooling, preparation, calibration)
    except ValueError as error:
        raise DataError(f"The recipe cannot be used: {error}.") from None


def _usable(cases: Sequence[Case], config: Config) -> Chests:
    chests = Chests(cases)
    for case, error in chests.failures.items():
        print(f"Left out {str(case.image)!r}: {error}", file=sys.stderr)
    if missing := set(config.classes) - {class_of(case, config.classes) for case in chests.cases}:
        raise DataError(f"The split {cases[0].split} has no usable {missing.pop()} film.")
    return chests


def run_all(model: Model, chests: Chests, cases: Sequence[Case]) -> Raw:
    starts = tqdm(range(0, len(cases), 4), desc=model.title, delay=20, mininterval=5, leave=False)
    parts = [model.run([chests[case] for case in cases[at : at + 4]]) for at in starts]
    return Raw(torch.cat([p.outputs for p in parts]), torch.cat([p.heat for p in parts]), {})


def _accuracy(model: Model, chests: Chests, cases: Sequence[Case]) -> float:
    cases = [case for case in cases if class_of(case, model.classes)]
    called = class_logits(run_all(model, chests, cases).outputs, model.config.output).argmax(1)
    truths = [class_of(case, model.classes) for case in cases]
    return float(np.mean(np.array(model.classes)[called.numpy()] == np.array(truths)))
