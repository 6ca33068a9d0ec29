"""From a researcher's data to the films that a run uses: read, checked, split and audited."""

import sys
from collections.abc import Sequence
from pathlib import Path

from train import duplicates, splits, team
from train.audit import audit
from train.chests import Chests
from train.data import Case, DataError
from train.sheets import write_table

SPLIT_FILE = "split.csv"


def studied(cases: Sequence[Case], seed: int) -> Chests:
    """The usable films, each with a split, and with its copies in its group."""
    chests = Chests(cases)
    if team.leads():
        for case, error in chests.failures.items():
            print(f"Left out {str(case.image)!r}: {error}", file=sys.stderr)
    if not chests.cases:
        raise DataError("None of the films can be used.")
    found = (chests[case] for case in chests.cases)
    copies = duplicates.alike_pairs(duplicates.signatures(found, len(chests.cases)))
    split = splits.completed(splits.with_copies_grouped(chests.cases, copies), seed)
    print(audit(split, copies, [case.group for case in chests.cases]), flush=True)
    return chests.among(split)


def write_split(folder: Path, cases: Sequence[Case]) -> None:
    """A manifest of the run's own splits. It names files, so it is never published."""
    head = ["image", "label", "split", "group", "source", "lungs", "lesions", "lesion_kind"]
    rows = ([getattr(case, column) or "" for column in head] for case in cases)
    paths = (
        [str(cell.resolve()) if isinstance(cell, Path) else cell for cell in row] for row in rows
    )
    write_table(folder / SPLIT_FILE, head, paths)
