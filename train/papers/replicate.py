"""Run one paper's protocol on the train and val films of a corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from covid_eval.cases import Case
from covid_models.errors import DataError

from .. import cross_validation
from ..data.importers import read_cases
from ..data.prepare_data import prepare_data, splitter_for
from ..engine import distributed
from ..engine.checkpoint import began_in_format_1
from ..fit import Run
from .ablation_deltas import write_deltas
from .definitions import IN_FORMAT_1, PAPERS


def replicate(
    name: str,
    data: Sequence[Path],
    out: Path,
    arms: Sequence[str],
    first: int | None,
    settings: Sequence[str],
) -> None:
    paper = PAPERS[name]
    if unknown := set(arms) - set(paper.arms):
        raise DataError(f"No run is named {unknown.pop()!r}. Choose from: {', '.join(paper.arms)}.")
    split = splitter_for(out)
    chests = prepare_data(_drawn(read_cases(*data), paper.films), 0, split)
    cases = chests.cases
    for arm_name in arms or paper.arms:
        arm = paper.arms[arm_name]
        if arm.source:
            parts = {"source": [case for case in cases if case.source == arm.source]}
            if not parts["source"]:
                raise DataError(f"The data has no source {arm.source!r} to leave out.")
        elif paper.folds:
            parts = dict(list(cross_validation.folds(cases, paper.folds, 0, split).items())[:first])
        else:
            parts = cross_validation.holdout(cases, paper.holdout, 0, split)
        recipe = paper.recipe.changed([*arm.settings, *settings])
        run = Run(arm.model, out / arm_name, recipe, arm.classes or paper.classes)
        if began_in_format_1(run.out):
            model = IN_FORMAT_1.get(arm.model, arm.model)
            run = replace(run, model=model, recipe=replace(recipe, abnormal_weight=1.0))
        cross_validation.cross_validate(run, chests.with_noise(arm.noise), parts, split)
        if distributed.is_main_process():
            write_deltas(out, [name for name, each in paper.arms.items() if each.same_task])


def _drawn(cases: Sequence[Case], counts: dict[str, int]) -> list[Case]:
    pool = [replace(case, split="") for case in cases if case.split in ("", "train", "val")]
    pool = [pool[n] for n in np.random.default_rng(0).permutation(len(pool))]
    return [
        case
        for label, count in counts.items()
        for case in [case for case in pool if case.label == label][:count]
    ]
