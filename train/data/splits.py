"""Making splits and folds that keep each patient, and each film's copies, on one side."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from covid_eval.cases import Case

SHARES = {"train": 0.75, "val": 0.15, "test": 0.1}

Pairs = Sequence[tuple[int, int]]
# From cases, each part's share and a seed, to the same cases with their parts as `split`.
Splitter = Callable[[Sequence[Case], Mapping[str, float], int], list[Case]]


def with_copies_grouped(cases: Sequence[Case], copies: Pairs) -> list[Case]:
    """Groups that share a film become one group, named after its first."""
    firsts: dict[str, int] = {}
    links = [*copies, *((n, firsts.setdefault(case.group, n)) for n, case in enumerate(cases))]
    graph = coo_array((np.ones(len(links)), np.transpose(links)), (len(cases), len(cases)))
    names: dict[int, str] = {}
    return [
        replace(case, group=names.setdefault(part, case.group))
        for case, part in zip(cases, connected_components(graph, directed=False)[1], strict=True)
    ]


def stratified_split(cases: Sequence[Case], shares: Mapping[str, float], seed: int) -> list[Case]:
    """Equal parts are folds. Otherwise each part is cut from the rest, and the first keeps it."""
    first, *others = shares
    if len(set(shares.values())) == 1:
        folds = zip(shares, _folds(cases, len(shares), seed), strict=False)
        parts = {case.group: name for name, fold in folds for case in fold}
    else:
        parts, left = {}, sum(shares.values())
        for name in others:
            rest, share = [case for case in cases if case.group not in parts], shares[name] / left
            count = next(
                (
                    n
                    for n in range(2, 20)
                    if abs(round(share * n) / n - share) < 0.02 and share * n > 0.5
                ),
                20,
            )
            # In a small set, some folds lack a class.
            ranked = sorted(
                _folds(rest, count, seed), key=lambda fold: -len({c.label for c in fold})
            )
            parts |= {
                c.group: name for fold in ranked[: max(1, round(share * len(ranked)))] for c in fold
            }
            left -= shares[name]
    return [replace(case, split=parts.get(case.group, first)) for case in cases]


def _folds(cases: Sequence[Case], count: int, seed: int) -> list[list[Case]]:
    """They follow the films' content, so renaming or moving files does not change them."""
    cases = sorted(cases, key=lambda case: case.content)
    numbers: dict[str, int] = {}
    groups = [numbers.setdefault(case.group, len(numbers)) for case in cases]
    labels = [case.label for case in cases]
    if (count := min(count, len(numbers), max(Counter(labels).values(), default=0))) < 2:
        return []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of small classes
        folds = StratifiedGroupKFold(count, shuffle=True, random_state=seed % 2**32)
        return [[cases[n] for n in held] for _, held in folds.split(labels, labels, groups)]


def format_1_split(cases: Sequence[Case], shares: Mapping[str, float], seed: int) -> list[Case]:
    """A format 1 checkpoint does not hold its splits, so resuming one has to make them again."""
    groups: dict[str, Counter[str]] = {}
    for case in cases:
        groups.setdefault(case.group, Counter())[case.label] += 1
    names = list(groups)
    np.random.default_rng(seed).shuffle(names)
    held: dict[str, Counter[str]] = {part: Counter() for part in shares}
    parts = {}
    for name in sorted(names, key=lambda name: -groups[name].total()):
        fullness = {p: sum(held[p][c] for c in groups[name]) / shares[p] for p in shares}
        parts[name] = min(fullness, key=fullness.__getitem__)
        held[parts[name]] += groups[name]
    return [replace(case, split=parts[case.group]) for case in cases]


def completed(cases: Sequence[Case], seed: int, split: Splitter = stratified_split) -> list[Case]:
    """Keep the splits that are given, and make those that are not."""
    given = {case.split for case in cases}
    known = {case.group: case.split for case in cases if case.split}
    # A film with no split joins its patient's.
    cases = [replace(case, split=case.split or known.get(case.group, "")) for case in cases]
    loose = ("",) if "val" in given else ("", "train")
    shares = {part: share for part, share in SHARES.items() if part == "train" or part not in given}
    if "train" in given:
        shares.pop("test", None)
    made = iter(split([case for case in cases if case.split in loose], shares, seed))
    return [next(made) if case.split in loose else case for case in cases]
