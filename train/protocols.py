"""Train several times, each time holding other films out, and pool what was held out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

from train import splits, team
from train.chests import Chests
from train.data import Case, DataError
from train.evaluate import Sets, write_report
from train.figures import summarise
from train.fit import Run, fit
from train.scoring import score

LEAST_SOURCE = 30  # films; smaller sources are never held out
NOISY = "noisy"  # the split of a held-out film that is read again under noise
Parts = dict[str, list[Case]]


def folds(cases: Sequence[Case], count: int, seed: int) -> Parts:
    if not 2 <= count <= len({case.group for case in cases}):
        raise DataError("--folds must be at least 2, and at most the number of patients.")
    shares = {f"fold-{number + 1}": 1.0 for number in range(count)}
    dealt = splits.deal(cases, shares, seed)
    return {name: [case for case in dealt if case.split == name] for name in shares}


def holdout(cases: Sequence[Case], share: float, seed: int) -> Parts:
    dealt = splits.deal(cases, {"train": 1 - share, "test": share}, seed)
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


def cross_validate(run: Run, chests: Chests, parts: Parts, noise: float = 0.0) -> None:
    """Each part's model learns from, and is calibrated on, patients outside that part."""
    sets: Sets = {}
    config = run.config(chests.cases)
    for name, held in parts.items():
        patients = {case.group for case in held}
        rest = [case for case in chests.cases if case.group not in patients]
        if run.config(rest).classes != config.classes:
            raise DataError(f"Without {name}, the films lack a class.")
        print(f"{name}: {len(held)} films held out")
        learning = chests.among(splits.deal(rest, {"train": 0.88, "val": 0.12}, run.seed))
        model = fit(replace(run, out=run.out / name), learning)
        sets.setdefault("held-out", []).extend(score(model, chests.among(held)))
        if noise:
            again = chests.among([replace(case, split=NOISY) for case in held])
            sets.setdefault(NOISY, []).extend(score(model, again, noise))
    if team.leads():
        figures = {name: summarise(records, config.classes) for name, records in sets.items()}
        training = asdict(run.recipe) | {"model": run.model, "parts": len(parts)}
        write_report(run.out, model.title, config.classes, sets, figures, training)
