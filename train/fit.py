"""Train a classifier, calibrate it, and write its weights folder."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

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
from train.scoring import BATCH, scored

CURVE_FILMS = 160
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
            preparation = Preparation(recipe.size, view=recipe.view)
            neutral = Calibration([1.0] * count, [0.0] * count)
            return Config(self.model, classes, recipe.output, recipe.pooling, preparation, neutral)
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
        earlier = load(run.start_from)
        if (found := earlier.config.architecture) != run.model:
            raise DataError(f"{run.start_from} holds {found}, not {run.model}.")
        network.trunk.load_state_dict(earlier.network.trunk.state_dict())
        settings["start_from"] = {
            k: v for k, v in earlier.stored["training"].items() if k != "curve"
        }
    elif network.imagenet:
        load_imagenet(network.trunk, network.imagenet, network.imagenet_prefix)
    model = Model(run.model, network, config)
    draws = Draws(learn, recipe, config.preparation, run.seed)
    watched = [case for case in val.cases if class_of(case, config.classes)]
    watched = watched[:: 1 + len(watched) // CURVE_FILMS]
    curve = train(
        network,
        FrozenDraws(draws, network) if network.frozen_trunk else draws,
        lambda batch: loss_of(model, recipe, batch),
        lambda: {"val_accuracy": _accuracy(model, val, watched)},
        Schedule(recipe.films, recipe.batch, recipe.rate, run.seed, recipe.decay, recipe.averaging),
        run.out / CHECKPOINT,
        settings,
    )
    _finish(run.out, model, val, settings | {"curve": curve})
    return model


def _finish(folder: Path, model: Model, val: Chests, training: dict[str, Any]) -> None:
    """Calibrate the weights as they are stored, and write the card with figures on val."""
    (sha256,) = team.gathered([store.write_tensors(folder, model.network)] if team.leads() else [])
    store.read_tensors(folder, model.network, sha256)
    raw = _run_all(model, val, val.cases)
    model.config = replace(model.config, calibration=calibrate(model, val.cases, raw))
    if team.leads():
        records = [
            record
            for n, case in enumerate(val.cases)
            for record in scored(
                model, [case], [val[case]], Raw(raw.outputs[[n]], raw.heat[[n]], {})
            )
        ]
        figures = {"val": summarise(records, model.classes)}
        provenance = {"sha256": sha256, "scout": shipped_finder().config["sha256"]}
        model.stored = (
            asdict(model.config) | provenance | {"training": training, "figures": figures}
        )
        model.folder = folder
        store.write_config(folder, model.stored)
        draw_plots(folder / store.PLOTS, "val", records, model.classes, training["curve"])
        (folder / store.CARD).write_text(cards.model_card(model, figures), encoding="utf-8")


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


def _run_all(model: Model, chests: Chests, cases: Sequence[Case]) -> Raw:
    own = team.own_share(cases)
    starts = tqdm(range(0, len(own), BATCH), desc=model.title, delay=20, mininterval=5, leave=False)
    parts = team.gathered([model.run([chests[c] for c in own[at : at + BATCH]]) for at in starts])
    return Raw(torch.cat([p.outputs for p in parts]), torch.cat([p.heat for p in parts]), {})


def _accuracy(model: Model, chests: Chests, cases: Sequence[Case]) -> float:
    called = class_logits(_run_all(model, chests, cases).outputs, model.config.output).argmax(1)
    truths = [class_of(case, model.classes) for case in cases]
    return float(np.mean(np.array(model.classes)[called.numpy()] == np.array(truths)))
