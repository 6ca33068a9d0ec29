"""Figures as Markdown. Reports, cards and docs/results.md all come through here."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from covid_models.storage import store
from covid_models.terminal import printable

Figures = dict[str, Any]

METHOD = (
    "Brackets hold 95% intervals, which allow for several films of one patient: Wilson's for "
    "shares, and otherwise from resampling patients. A refused film counts as a miss, and an "
    "uncertain film counts like any other. `other` films are left out of accuracy."
)
UNVERIFIED_NOTE = (
    "Films with no split are reported as `unverified`, because a model may have learnt from them. "
    "If none did, give them the split `test`."
)
# name: (where the figure is, whether it is shown as a percentage)
HEADLINES = {
    "Accuracy": ("accuracy", True),
    "COVID-19 sensitivity": ("classes.covid.sensitivity", True),
    "COVID-19 specificity": ("classes.covid.specificity", True),
    "COVID-19 AUC": ("classes.covid.auc", False),
    "COVID-19 called normal": ("covid_called_normal", True),
    "Normal called normal": ("classes.normal.sensitivity", True),
    "Normal called COVID-19": ("normal_called_covid", True),
    "AUC, COVID-19 v other pneumonia, in sources with both": ("same_sites.covid_auc", False),
    "AUC of abnormal, other v normal": ("abnormal_auc", False),
    "Other disease called normal, and not uncertain": ("other_shown_healthy", True),
    "Expected calibration error": ("calibration_error", False),
    "Films not uncertain": ("coverage", True),
    "Accuracy when not uncertain": ("confident_accuracy", True),
    "COVID-19 called normal, and not uncertain": ("covid_firmly_normal", True),
    "Other pneumonia called COVID-19, and not uncertain": ("pneumonia_firmly_covid", True),
    "Other disease called COVID-19": ("other_called_covid", True),
    "Disease unlike pneumonia called one, and not uncertain": ("other_firmly_pneumonia", True),
    "Healthy films whose label drawn marks change": ("steadiness.marks_changed", True),
    "Healthy films whose label drawn marks change firmly": (
        "steadiness.marks_changed_firmly",
        True,
    ),
    "Change in a probability from JPEG at quality 70, 95th percentile": (
        "steadiness.jpeg_move",
        False,
    ),
    "Hottest point in a lesion": ("pointing.all.true_class", True),
    "Gap between a published film and its small copy": ("originals_gap", False),
}
POINTING = {
    "true_class": "hottest point, true class",
    "as_shown": "hottest point, called class",
    "lung_centre": "lung centre",
    "random_lung_point": "random lung point",
    "heat_in_lungs": "share of heat in the lungs",
}


def as_text(words: str) -> str:
    """Names from the data must not become markup."""
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", " ".join(words.split()))


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(as_text(str(cell)) for cell in line)} |" for line in lines)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """For a terminal."""
    cells = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def at(figures: Figures, path: str) -> Any:
    found: Any = figures
    for key in path.split("."):
        found = (found or {}).get(key)
    return found


def shown(figure: Figures | None, percent: bool = True) -> str:
    if not figure:
        return ""
    value, low, high = (figure[key] for key in ("value", "low", "high"))
    if percent:
        return f"{value:.1%} ({100 * low:.1f}-{100 * high:.1f})"
    return f"{value:.3f} ({low:.3f}-{high:.3f})"


def headline(figures: Figures, name: str) -> str:
    path, percent = HEADLINES[name]
    return shown(at(figures, path), percent)


def measurements(sets: dict[str, Figures]) -> str:
    """All that `summarise` found, for each set of films."""
    rows = [[name, *(headline(figures, name) for figures in sets.values())] for name in HEADLINES]
    counts = ("films", "refused", "unreadable", "uncertain")
    rows = [[count.capitalize(), *(f[count] for f in sets.values())] for count in counts] + rows
    first = next(iter(sets.values()))
    parts = [
        "## Figures",
        METHOD + (f" {UNVERIFIED_NOTE}" if "unverified" in sets else ""),
        table(["", *sets], [row for row in rows if any(cell != "" for cell in row[1:])]),
        f"![Confusion matrix, ROC, reliability and learning curves]({store.PLOTS})",
        "## By class",
        _by_class(sets),
        "## By source",
        _by_source(sets),
        "## Accuracy against coverage",
        "The most confident films are kept.",
        table(
            ["films kept", *first["accuracy_by_coverage"]],
            [
                [name, *(f"{share:.1%}" for share in figures["accuracy_by_coverage"].values())]
                for name, figures in sets.items()
                if figures["accuracy_by_coverage"].keys() == first["accuracy_by_coverage"].keys()
            ],
        ),
    ]
    if same := {name: f["same_sites"] for name, f in sets.items() if f["same_sites"]}:
        parts += ["## Sources with both COVID-19 and other pneumonia", _by_class(same)]
    if marks := at(first, "steadiness.marks_changed") and first["steadiness"]["marks"]:
        rows = [[style, shown(figure)] for style, figure in marks.items()]
        parts += ["## Drawn marks", table(["style", "healthy labels changed"], rows)]
    findings = [
        [name, finding, shown(figure), figure["films"]]
        for name, figures in sets.items()
        for finding, figure in figures.get("findings", {}).items()
    ]
    if findings:
        parts += [
            "## Other disease",
            table(["set", "finding", "seen as abnormal", "films"], findings),
        ]
    if first["pointing"]:
        parts += ["## How often a point lies in a marked lesion", _pointing(first["pointing"])]
    return "\n\n".join(parts)


def _by_class(sets: dict[str, Figures]) -> str:
    columns = ("sensitivity", "specificity", "precision", "f1", "auc")
    rows = [
        [name, label, *(shown(found.get(column), column != "auc") for column in columns)]
        for name, figures in sets.items()
        for label, found in figures["classes"].items()
        if "sensitivity" in found
    ]
    return table(["set", "class", *columns[:3], "F1", "AUC"], rows)


def _by_source(sets: dict[str, Figures]) -> str:
    def calls(figures: Figures) -> str:
        return "; ".join(
            f"{truth}: {', '.join(f'{n} {called}' for called, n in row.items())}"
            for truth, row in figures["confusion"].items()
        )

    columns = [*list(HEADLINES)[:3], "Accuracy when not uncertain"]
    rows = [
        [
            name,
            source,
            found["films"],
            found["uncertain"],
            *(headline(found, what) for what in columns),
            calls(found),
        ]
        for name, figures in sets.items()
        for source, found in figures["sources"].items()
    ]
    head = ["set", "source", "films", "uncertain", *columns, "truth: calls"]
    return table(head, rows)


def _pointing(kinds: Figures) -> str:
    rows = [
        [label, *(shown(kind[key]) for kind in kinds.values())] for key, label in POINTING.items()
    ]
    return table(["", *kinds], rows)


def scout(figures: Figures) -> str:
    rows = [
        [name, shown(f, not re.search("Dice|Brixia", name)), f["films"]]
        for name, f in figures.items()
    ]
    return table(["", "figure, with its 95% interval", "films"], rows)
