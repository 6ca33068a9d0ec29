"""From a researcher's data to the films that a run uses: read, checked, split and audited."""

import sys
from collections.abc import Sequence
from pathlib import Path

from covid_eval.cases import Case
from covid_models.errors import DataError

from ..engine import distributed
from ..engine.checkpoint import began_in_format_1
from . import duplicates, splits
from .audit import audit
from .cache import ChestCache


def splitter_for(out: Path) -> splits.Splitter:
    return splits.format_1_split if began_in_format_1(out) else splits.stratified_split


def prepare_data(
    cases: Sequence[Case], seed: int, split: splits.Splitter = splits.stratified_split
) -> ChestCache:
    """The usable films, each with a split, and with its copies in its group."""
    chests = ChestCache(cases)
    if distributed.is_main_process():
        for case, error in chests.failures.items():
            print(f"Left out {str(case.image)!r}: {error}", file=sys.stderr)
    if not chests.cases:
        raise DataError("None of the films can be used.")
    made, copies = with_splits(chests, seed, split)
    print(audit(made, copies, [case.group for case in chests.cases]), flush=True)
    return chests.among(made)


def with_splits(
    chests: ChestCache, seed: int, split: splits.Splitter = splits.stratified_split
) -> tuple[list[Case], splits.Pairs]:
    """The cases with their splits, and the pairs of them that are copies of one film."""
    # The search for copies is approximate, so it goes by content: no file's name can sway it.
    order = sorted(range(len(chests.cases)), key=lambda n: chests.cases[n].content)
    if split is splits.format_1_split:
        order.sort()
    found = (chests[chests.cases[n]] for n in order)
    pairs = duplicates.alike_pairs(duplicates.signatures(found, len(order)))
    copies = [(order[a], order[b]) for a, b in pairs]
    return splits.completed(splits.with_copies_grouped(chests.cases, copies), seed, split), copies
