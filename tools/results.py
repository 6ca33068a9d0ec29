"""docs/results.md, written from recorded figures so that none is typed by hand."""

import json
from pathlib import Path
from typing import Any

from covid_eval import tables
from covid_eval.tables import Figures, at, headline, shown
from covid_models import ensemble
from covid_models.networks import NETWORKS
from covid_models.storage import store
from train.cross_validation import NOISY
from train.papers.ablation_deltas import GAINS
from train.papers.definitions import PAPERS, Paper

DOCS = Path(__file__).parents[1] / "docs"
RECORDED = DOCS / "figures"  # the figures.json of runs whose weights are not shipped
TEMPLATE = Path(__file__).with_name("results.template.md")
EXTERNAL = (
    "Normal called normal",
    "Normal called COVID-19",
    "Other disease called normal, and not uncertain",
)
TRIALS = {
    "val": (
        "Accuracy",
        "COVID-19 sensitivity",
        "COVID-19 called normal",
        "Hottest point in a lesion",
    ),
    "left-out": ("Normal called normal", "COVID-19 sensitivity", "COVID-19 called normal"),
}


def write_results() -> None:
    shipped = {NETWORKS[name].title: _stored(store.SHIPPED / name) for name in store.MODELS}
    parts = {
        "method": tables.METHOD,
        "shipped": _side_by_side(shipped | {"Consensus": _stored(ensemble.FOLDER)}),
        "comparison": _side_by_side(_recorded("compared")),
        "trials": _trials(_recorded("trials"), "val", "left-out"),
        "heads": _trials(_recorded("vgg16"), "val"),
        "pointing": _pointing(shipped),
        "scout": tables.scout(_stored(store.SHIPPED / "scout")),
        "non_chests": tables.scout(
            {k: v for k, v in _run(RECORDED / "scout.json")["figures"].items() if "efused" in k}
        ),
        "papers": _papers(),
    }
    text = TEMPLATE.read_text(encoding="utf-8").format(**parts)
    (DOCS / "results.md").write_text(text, encoding="utf-8")


def _stored(folder: Path) -> Figures:
    return dict(store.read_config(folder)["figures"])


def _run(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _recorded(folder: str) -> dict[str, Figures]:
    return {path.stem: _run(path)["figures"] for path in sorted((RECORDED / folder).glob("*.json"))}


def _side_by_side(models: dict[str, Figures]) -> str:
    sets = list(models.values())
    rows = [[name, *(headline(f["test"], name) for f in sets)] for name in tables.HEADLINES]
    rows += [
        [f"External: {name}", *(headline(f["external"], name) for f in sets)] for name in EXTERNAL
    ]
    rows += [
        [
            f"{site}: Normal called normal",
            *(headline(f["external"]["sources"][site], EXTERNAL[0]) for f in sets),
        ]
        for site in sets[0]["external"]["sources"]
    ]
    return tables.table(["", *models], rows)


def _trials(runs: dict[str, Figures], *sets: str) -> str:
    columns = [(films, name) for films in sets for name in TRIALS[films]]
    rows = [
        [title, *(headline(run[films], name) for films, name in columns)]
        for title, run in runs.items()
    ]
    return tables.table(["", *(f"{films}: {name}" for films, name in columns)], rows)


def _pointing(models: dict[str, Figures]) -> str:
    rows = [
        [label, *(shown(at(f, f"test.pointing.all.{key}")) for f in models.values())]
        for key, label in tables.POINTING.items()
    ]
    return tables.table(["", *models], rows)


def _papers() -> str:
    rows = []
    for name, paper in PAPERS.items():
        gains_file = RECORDED / "papers" / f"{name}.{GAINS}"
        gains = _run(gains_file) if gains_file.is_file() else {}
        for arm_name, arm in paper.arms.items():
            path, ours = RECORDED / "papers" / f"{name}.{arm_name}.json", ["not run", "", ""]
            if path.is_file():
                ours = _replicated(_run(path), paper)
            theirs = f"{arm.accuracy}%" if arm.accuracy else ""
            rows.append([NETWORKS[name].title, arm_name, theirs, *ours, _gain(gains.get(arm_name))])
    head = ["paper", "run", "its accuracy", "ours", "our COVID-19 sensitivity", "how"]
    notes = (f"- {NETWORKS[name].title}: {paper.difference}" for name, paper in PAPERS.items())
    return "\n".join([tables.table([*head, "points that main gains"], rows), "", *notes])


def _replicated(run: dict[str, Any], paper: Paper) -> list[str]:
    held, training = run["figures"]["held-out"], run["training"]
    accuracy = headline(held, "Accuracy")
    if noisy := run["figures"].get(NOISY):
        accuracy += f"; with noise {headline(noisy, 'Accuracy')}"
    how = f"{training['epochs']:g} epochs, {held['accuracy']['films']:,} films held out"
    how += f" in {training['parts']} of {paper.folds} folds" if paper.folds else ""
    return [accuracy, headline(held, "COVID-19 sensitivity"), how]


def _gain(figure: Figures | None) -> str:
    if not figure:
        return ""
    value, low, high = (100 * figure[key] for key in ("value", "low", "high"))
    verdict = "a gain" if low > 0 else "a loss" if high < 0 else "no gain shown"
    return f"{value:+z.1f} ({low:+z.1f} to {high:+z.1f}): {verdict}"
