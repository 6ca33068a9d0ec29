"""What in a set of films could make its figures look better than they are."""

from collections import Counter
from collections.abc import Sequence

from covid_eval import tables
from covid_eval.cases import LABELS, Case

from .splits import Pairs

EXAMPLES = 5


def audit(cases: Sequence[Case], copies: Pairs, patients: Sequence[str]) -> str:
    across = [(a, b) for a, b in copies if cases[a].split != cases[b].split]
    clashes = sum(cases[a].label != cases[b].label for a, b in copies)
    splits = Counter(
        group for group, _ in set(zip(patients, (c.split for c in cases), strict=True))
    )
    lines = [
        _counts(cases, "split"),
        "",
        _counts(cases, "source"),
        "",
        f"Near-duplicates: {len(copies) - len(across)} pairs within a split, {len(across)} across "
        f"splits, and {clashes} of all these with two labels.",
        *(
            f"  {str(cases[a].image)!r} and {str(cases[b].image)!r}"
            for a, b in (across or copies)[:EXAMPLES]
        ),
        f"Patients in more than one split: {sum(count > 1 for count in splits.values())}.",
        _source_alone(cases),
    ]
    return "\n".join(lines)


def _counts(cases: Sequence[Case], by: str) -> str:
    counts = Counter((getattr(case, by), case.label) for case in cases)
    labels = [label for label in LABELS if any(label == found for _, found in counts)]
    parts = Counter(getattr(case, by) for case in cases).most_common()
    return tables.table([by, *labels], [[p, *(counts[p, c] for c in labels)] for p, _ in parts])


def _source_alone(cases: Sequence[Case]) -> str:
    by_source: dict[str, Counter[str]] = {}
    for case in cases:
        by_source.setdefault(case.source, Counter())[case.label] += 1
    if len(by_source) == 1:
        return (
            "The films have one source, or name none. If the classes came from different "
            "hospitals, a model can learn the hospital: give a manifest with a `source` column."
        )
    right = sum(max(labels.values()) for labels in by_source.values())
    commonest = max(Counter(case.label for case in cases).values())
    return (
        f"The source alone predicts {right / len(cases):.0%} of labels; "
        f"always naming the commonest class gets {commonest / len(cases):.0%}."
    )
