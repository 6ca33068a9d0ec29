"""A validation's three plots, each fit for a slide."""

import io
import math

from matplotlib.figure import Figure

from covid_eval.plots import draw_confusion
from covid_eval.validation.analysis import CONDITION_NAMES, Validation

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000", "#D55E00", "#56B4E9")


def draw_plots(validation: Validation) -> dict[str, Figure]:
    """ROC and calibration need films with the condition and without."""
    from sklearn.calibration import calibration_curve
    from sklearn.metrics import roc_auc_score, roc_curve

    plots = {"confusion": _confusion(validation)}
    sick = validation.sick[validation.known]
    if sick.all() or not sick.any():
        return plots
    condition = CONDITION_NAMES[validation.condition]
    plots |= {name: Figure((5.4, 4.8), layout="constrained") for name in ("roc", "calibration")}
    roc, calibration = (plots[name].subplots() for name in ("roc", "calibration"))
    scored = [
        (r.title, r.score[validation.known])
        for r in validation.readers.values()
        if r.score is not None
    ]
    for number, (title, scores) in enumerate(scored):
        colour, title = COLOURS[number % len(COLOURS)], _plain(title)
        false, found, _ = roc_curve(sick, scores)
        roc.plot(
            false, found, color=colour, label=f"{title}, AUC {roc_auc_score(sick, scores):.2f}"
        )
        bins = min(max(len(sick) // 20, 3), 10)
        real, said = calibration_curve(sick, scores.clip(0, 1), n_bins=bins, strategy="quantile")
        calibration.plot(said, real, "o-", color=colour, label=title)
    roc.set(title=f"ROC for {condition}", xlabel="1 - specificity", ylabel="Sensitivity")
    calibration.set(
        title=f"Calibration for {condition}",
        xlabel="Stated probability",
        ylabel="Share of films with it",
    )
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], ":", color="grey")
    roc.legend(loc="lower right", frameon=False)
    calibration.legend(loc="upper left", frameon=False)
    return plots


def _plain(title: str) -> str:
    """Matplotlib reads $...$ as mathematics, and leaves a label with a leading _ out."""
    return title.replace("$", r"\$").lstrip("_")


def _confusion(validation: Validation) -> Figure:
    readers = [reader for reader in validation.readers.values() if "?" not in reader.called]
    columns = min(len(readers), 3)
    rows = math.ceil(len(readers) / columns)
    figure = Figure((3.7 * columns, 3 * rows), layout="constrained")
    for number, reader in enumerate(readers, 1):
        axes, read = figure.add_subplot(rows, columns, number), reader.called != ""
        draw_confusion(axes, validation.truth[read], reader.called[read], reader.title)
    return figure


def saved(figure: Figure, kind: str, dpi: int = 300) -> bytes:
    figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi)
    return file.getvalue()
