"""One picture: confusion matrix, ROC, reliability and learning curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covid_eval import metrics
from covid_eval.cases import LABELS
from covid_eval.scoring import Scored
from covid_eval.summary import Table

Curve = list[dict[str, float]]  # a learning curve: films seen, loss, and a figure on val


def draw_plots(
    path: Path, name: str, records: Sequence[Scored], classes: Sequence[str], curve: Curve
) -> None:
    table = Table(records, classes)
    figure = Figure((9.5, 8), layout="constrained")
    confusion, roc, reliability, learning = figure.subplots(2, 2).flat
    truth = np.where(table.known, table.truth, table.label)
    draw_confusion(confusion, truth, table.called, f"Confusion matrix, {name}")
    _roc(roc, table)
    _reliability(reliability, table)
    _learning(learning, curve)
    figure.savefig(path, dpi=90, metadata={"Software": None})


def draw_confusion(axes: Axes, truth: np.ndarray, called: np.ndarray, title: str) -> None:
    from sklearn.metrics import confusion_matrix

    names = list(dict.fromkeys([*LABELS, *called.tolist()]))
    rows, columns = ([name for name in names if name in part] for part in (truth, called))
    counts = confusion_matrix(truth, called, labels=names)
    counts = counts[np.ix_([names.index(r) for r in rows], [names.index(c) for c in columns])]
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=ink)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel="called", ylabel="truth")
    axes.set_title(title, parse_math=False)


def _roc(axes: Axes, t: Table) -> None:
    from sklearn.metrics import roc_curve

    for name in t.classes:
        scores, real = t.probabilities[name][t.scored], (t.truth == name)[t.scored]
        if real.any() and not real.all():
            false, found, _ = roc_curve(real, scores)
            axes.plot(false, found, label=name)
    axes.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    axes.set(
        title="ROC, each class against the rest", xlabel="1 - specificity", ylabel="sensitivity"
    )
    axes.legend(loc="lower right")


def _reliability(axes: Axes, t: Table) -> None:
    confidence, right = t.confidence[t.scored], t.right[t.scored]
    bins = metrics.confidence_bins(confidence)
    points = [(confidence[bins == n].mean(), right[bins == n].mean()) for n in np.unique(bins)]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot([x for x, _ in points], [y for _, y in points], "o-")
    for point, count in zip(points, np.unique(bins, return_counts=True)[1], strict=True):
        axes.annotate(str(count), point, (4, -12), textcoords="offset points", fontsize=8)
    axes.set(title="Reliability, with films a bin", xlabel="confidence", ylabel="share right")


def _learning(axes: Axes, curve: Curve) -> None:
    if not curve:
        axes.set_axis_off()
        return
    films = [point["films"] for point in curve]
    for key, label in (("loss", "training loss"), ("val_accuracy", "val accuracy, uncalibrated")):
        axes.plot(films, [point[key] for point in curve], "o-", label=label)
    axes.set(title="Learning curves", xlabel="films seen", ylim=0)
    axes.legend()
