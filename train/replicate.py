"""Run one paper's protocol on the train and val films of a corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from train import protocols, team
from train.data import Case, DataError
from train.fit import Run
from train.gains import write_gains
from train.importers import read_cases
from train.papers import PAPERS
from train.study import studied


def replicate(
    name: str,
    data: Path,
    out: Path,
    arms: Sequence[str],
    first: int | None,
    settings: Sequence[str],
) -> None:
    paper = PAPERS[name]
    if unknown := set(arms) - set(paper.arms):
        raise DataError(f"No run is named {unknown.pop()!r}. Choose from: {', '.join(paper.arms)}.")
    chests = studied(_drawn(read_cases(data), paper.films), seed=0)
    cases = chests.cases
    for arm_name in arms or paper.arms:
        arm = paper.arms[arm_name]
        if arm.source:
            parts = {"source": [case for case in cases if case.source == arm.source]}
            if not parts["source"]:
                raise DataError(f"The data has no source {arm.source!r} to leave out.")
        elif paper.folds:
            parts = dict(list(protocols.folds(cases, paper.folds, 0).items())[:first])
        else:
            parts = protocols.holdout(cases, paper.holdout, 0)
        recipe = paper.recipe.changed([*arm.settings, *settings])
        run = Run(arm.model, out / arm_name, recipe, arm.classes or paper.classes)
        protocols.cross_validate(run, chests, parts, arm.noise)
        if team.leads():
            write_gains(out, [name for name, each in paper.arms.items() if each.same_task])


def _drawn(cases: Sequence[Case], counts: dict[str, int]) -> list[Case]:
    pool = [replace(case, split="") for case in cases if case.split in ("", "train", "val")]
    pool = [pool[n] for n in np.random.default_rng(0).permutation(len(pool))]
    return [
        case
        for label, count in counts.items()
        for case in [case for case in pool if case.label == label][:count]
    ]
