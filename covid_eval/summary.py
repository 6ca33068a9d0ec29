"""From per-film records to figures with intervals.

A film that was refused or unreadable counts as a miss in accuracy and sensitivity. It has no
probability, so AUC and calibration leave it out. Uncertain films count like any other.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from covid_eval import metrics
from covid_eval.cases import class_of
from covid_eval.metrics import Figure
from covid_eval.scoring import Scored

LEAST_MIX = 0.2  # each kind's share of a source's pneumonias, for the source to hold both kinds
LEAST_FINDING = 5  # films
COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.5)


class Table:
    """Records as columns."""

    def __init__(self, records: Sequence[Scored], classes: Sequence[str]) -> None:
        self.records, self.classes = records, classes
        predictions = [record.prediction for record in records]
        self.label = np.array([record.case.label for record in records])
        self.truth = np.array([class_of(record.case, classes) or "" for record in records])
        self.called = np.array([record.called for record in records])
        self.groups = np.array([record.case.group for record in records])
        self.read = np.array([p is not None for p in predictions])
        self.uncertain = np.array([p is not None and p.uncertain for p in predictions])
        self.abnormal = np.array([p.abnormal or 0.0 if p else 0.0 for p in predictions])
        self.knows_abnormal = all(p.abnormal is not None for p in predictions if p)
        self.firm = self.read & ~self.uncertain
        self.probabilities = {
            name: np.array([p.probabilities[name] if p else 0.0 for p in predictions])
            for name in classes
        }
        self.confidence = np.max(list(self.probabilities.values()), axis=0)
        self.known = self.truth != ""
        self.scored = self.known & self.read
        self.right = self.called == self.truth

    def share(self, hits: np.ndarray, among: np.ndarray) -> Figure | None:
        return metrics.proportion(hits[among], self.groups[among])

    def auc(self, scores: np.ndarray, truth: np.ndarray, among: np.ndarray) -> Figure | None:
        among = among & self.read
        return metrics.auc(scores[among], truth[among], self.groups[among])


def summarise(records: Sequence[Scored], classes: Sequence[str]) -> dict[str, Any]:
    t = Table(records, classes)
    sick = t.label == "covid"
    healthy, other = t.label == "normal", t.label == "other"
    sources = _by(records, lambda record: record.case.source)
    same_sites = [r for part in sources.values() if _holds_both_kinds(part) for r in part]
    unlike = np.array([record.case.unlike_pneumonia for record in records])
    return _core(t) | {
        "covid_called_normal": t.share(t.called == "normal", sick),
        "covid_firmly_normal": t.share((t.called == "normal") & t.firm, sick),
        "normal_called_covid": t.share(t.called == "covid", healthy),
        "abnormal_auc": t.auc(t.abnormal, other, other | healthy) if t.knows_abnormal else None,
        "other_shown_healthy": t.share((t.called == "normal") & t.firm, other),
        "other_firmly_pneumonia": t.share(
            np.isin(t.called, ("pneumonia", "covid")) & t.firm, unlike
        ),
        "findings": _findings(t) if t.knows_abnormal else {},
        "calibration_error": metrics.calibration_error(
            t.confidence[t.scored], t.right[t.scored], t.groups[t.scored]
        ),
        "accuracy_by_coverage": _by_coverage(t),
        "same_sites": _same_sites(Table(same_sites, classes)) if same_sites else None,
        "pointing": _pointing(records),
        "sources": {name: _core(Table(part, classes)) for name, part in sources.items()},
    }


def _by(records: Sequence[Scored], key: Callable[[Scored], str]) -> dict[str, list[Scored]]:
    parts: dict[str, list[Scored]] = {}
    for record in records:
        parts.setdefault(key(record), []).append(record)
    return dict(sorted(parts.items()))


def _holds_both_kinds(records: Sequence[Scored]) -> bool:
    """Only in such a source can the source not give the kind of pneumonia away."""
    labels = Counter(record.case.label for record in records)
    kinds = labels["covid"], labels["pneumonia"]
    return min(kinds) >= max(1, LEAST_MIX * sum(kinds))


def _findings(t: Table) -> dict[str, Figure | None]:
    """How often each finding looks abnormal when it is a film's only one.

    "Pneumonia" on an `other` film is a mention that nobody confirmed, so it is left out.
    """
    names = np.array([record.case.finding.lower() for record in t.records])
    counts = Counter(names[(t.label == "other") & t.read].tolist())
    return {
        name: t.share(t.abnormal >= 0.5, (t.label == "other") & t.read & (names == name))
        for name, count in sorted(counts.items())
        if name not in ("", "pneumonia") and "|" not in name and count >= LEAST_FINDING
    }


def _core(t: Table) -> dict[str, Any]:
    covid = t.called == "covid"
    return {
        "films": len(t.records),
        "refused": int((t.called == "refused").sum()),
        "unreadable": int((t.called == "error").sum()),
        "uncertain": int(t.uncertain.sum()),
        "accuracy": t.share(t.right, t.known),
        "coverage": t.share(t.firm, t.known),
        "confident_accuracy": t.share(t.right, t.known & t.firm),
        "pneumonia_firmly_covid": t.share(t.firm & covid, t.label == "pneumonia"),
        "other_called_covid": t.share(covid, t.label == "other"),
        # Unlike the class's own figure, this counts patients with another disease too.
        "covid_specificity_in_all": t.share(~covid, t.read & (t.label != "covid")),
        "classes": {name: _one_class(t, name) for name in t.classes},
        "confusion": {
            label: dict(sorted(Counter(t.called[t.label == label].tolist()).items()))
            for label in sorted(set(t.label.tolist()))
        },
    }


def _one_class(t: Table, name: str) -> dict[str, Figure]:
    real, said = t.truth == name, t.called == name
    hits, halves = (real & said)[t.known], (real.astype(float) + said)[t.known] / 2

    def f1(weights: np.ndarray) -> np.ndarray:
        return (weights @ hits) / (weights @ halves)

    figures = {"specificity": t.share(~said, t.scored & ~real)}
    if real.any():
        figures |= {
            "sensitivity": t.share(said, real),
            "precision": t.share(real, t.known & said),
            "f1": metrics.bootstrap(f1, t.groups[t.known]),
            "auc": t.auc(t.probabilities[name], real, t.known),
        }
    return {key: figure for key, figure in figures.items() if figure}


def _same_sites(t: Table) -> dict[str, Any]:
    covid = t.probabilities["covid"]
    favours = (
        covid / (covid + t.probabilities["pneumonia"] + 1e-30) if len(t.classes) == 3 else covid
    )
    sick = np.isin(t.label, ("covid", "pneumonia"))
    return _core(t) | {"covid_auc": t.auc(favours, t.label == "covid", sick)}


def _by_coverage(t: Table) -> dict[str, float]:
    right = t.right[t.scored][np.argsort(-t.confidence[t.scored])]
    kept = {share: right[: round(share * len(right))] for share in COVERAGES}
    return {f"{share:.0%}": round(float(top.mean()), 4) for share, top in kept.items() if len(top)}


def _pointing(records: Sequence[Scored]) -> dict[str, dict[str, Figure | None]]:
    marked = [record for record in records if record.pointing]
    parts = _by(
        marked, lambda record: "boxes" if record.case.lesion_kind == "boxes" else "outlines"
    )
    return {
        kind: {
            name: metrics.mean([r.pointing[name] for r in part], [r.case.group for r in part])
            for name in part[0].pointing
        }
        for kind, part in (parts | {"all": marked}).items()
        if part
    }
