"""Train several times, each time holding other films out, and pool what was held out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

from covid_eval.cases import Case
from covid_eval.report import Sets, write_report
from covid_eval.summary import summarise
from covid_models.errors import DataError

from .data.cache import ChestCache
from .data.splits import Splitter
from .engine import distributed
from .fit import Run, fit
from .scoring import score

LEAST_SOURCE = 30  # films; smaller sources are never held out
Parts = dict[str, list[Case]]


def folds(cases: Sequence[Case], count: int, seed: int, split: Splitter) -> Parts:
    if not 2 <= count <= len({case.group for case in cases}):
        raise DataError("--folds must be at least 2, and at most the number of patients.")
    shares = {f"fold-{number + 1}": 1.0 for number in range(count)}
    dealt = split(cases, shares, seed)
    parts = {name: [case for case in dealt if case.split == name] for name in shares}
    return {name: held for name, held in parts.items() if held}


def holdout(cases: Sequence[Case], share: float, seed: int, split: Splitter) -> Parts:
    dealt = split(cases, {"train": 1 - share, "test": share}, seed)
    return {"holdout": [case for case in dealt if case.split == "test"]}


def sources(cases: Sequence[Case]) -> Parts:
    sizes = Counter(case.source for case in cases).most_common()
    large = [source for source, size in sizes if LEAST_SOURCE <= size < len(cases)]
    if not large:
        raise DataError(f"Leaving out a source needs two of them, one with {LEAST_SOURCE} films.")
    # Numbered, since a source's name may not do as a folder's.
    return {
        f"source-{n}": [c for c in cases if c.source == name] for n, name in enumerate(large, 1)
    }


def cross_validate(run: Run, chests: ChestCache, parts: Parts, split: Splitter) -> None:
    """Each part's model learns from, and is calibrated on, patients outside that part."""
    sets: Sets = {}
    config = run.config(chests.cases)
    for name, held in parts.items():
        patients = {case.group for case in held}
        rest = [case for case in chests.cases if case.group not in patients]
        if run.config(rest).classes != config.classes:
            raise DataError(f"Without {name}, the films lack a class.")
        print(f"{name}: {len(held)} films held out")
        learning = chests.among(split(rest, {"train": 0.88, "val": 0.12}, run.seed))
        model = fit(replace(run, out=run.out / name), learning)
        sets.setdefault("held-out", []).extend(score(model, chests.among(held)))
    if distributed.is_main_process():
        figures = {name: summarise(records, config.classes) for name, records in sets.items()}
        training = asdict(run.recipe) | {"model": run.model, "parts": len(parts)}
        write_report(run.out, model.title, config.classes, sets, figures, training)
