"""Making splits and folds that keep each patient, and each film's copies, on one side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from train.data import Case

SHARES = {"train": 0.75, "val": 0.15, "test": 0.1}

Pairs = Sequence[tuple[int, int]]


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


def deal(cases: Sequence[Case], shares: Mapping[str, float], seed: int) -> list[Case]:
    """Deal whole groups, large ones first, each to the part that most lacks its classes."""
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


def completed(cases: Sequence[Case], seed: int) -> list[Case]:
    """Keep the splits that are given, and make those that are not."""
    given = {case.split for case in cases}
    known = {case.group: case.split for case in cases if case.split}
    # A film with no split joins its patient's.
    cases = [replace(case, split=case.split or known.get(case.group, "")) for case in cases]
    loose = ("",) if "val" in given else ("", "train")
    shares = {part: share for part, share in SHARES.items() if part == "train" or part not in given}
    if "train" in given:
        shares.pop("test", None)
    dealt = iter(deal([case for case in cases if case.split in loose], shares, seed))
    return [next(dealt) if case.split in loose else case for case in cases]
