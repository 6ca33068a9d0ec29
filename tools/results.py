"""docs/results.md, written from recorded figures so that none is typed by hand."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from covid_eval import tables
from covid_eval.tables import Figures, at, headline, shown
from covid_models import ensemble
from covid_models.networks import NETWORKS
from covid_models.storage import store
from train.papers.ablation_deltas import GAINS
from train.papers.definitions import PAPERS, Paper

DOCS = Path(__file__).parents[1] / "docs"
RECORDED = DOCS / "figures"  # the figures.json of runs whose weights are not shipped
TEMPLATE = Path(__file__).with_name("results.template.md")
TEST = (
    "Accuracy",
    "COVID-19 sensitivity",
    "COVID-19 specificity",
    "COVID-19 AUC",
    "AUC, COVID-19 v other pneumonia, in sources with both",
    "Expected calibration error",
)
FIRM = (
    "Films not uncertain",
    "Accuracy when not uncertain",
    "COVID-19 called normal",
    "COVID-19 called normal, and not uncertain",
)
STEADY = tuple(
    name for name, (path, _) in tables.HEADLINES.items() if "steadiness" in path or "gap" in path
)
CASE_REPORTS = ("radiopaedia", "eurorad", "literature")


def write_results() -> None:
    shipped = {NETWORKS[name].title: _stored(store.SHIPPED / name) for name in store.MODELS}
    every = shipped | {"Consensus": _stored(ensemble.FOLDER)}

    def side_by_side(rows: dict[str, Callable[[Figures], str]]) -> str:
        return tables.table(
            ["", *every], [[name, *map(cell, every.values())] for name, cell in rows.items()]
        )

    def headlines(path: str, *names: str, prefix: str = "") -> dict[str, Callable[[Figures], str]]:
        return {prefix + name: partial(_headline, path, name) for name in names}

    unseen = headlines(
        "external",
        "Normal called normal",
        "Normal called COVID-19",
        "Other disease called normal, and not uncertain",
    )
    for site in ("montgomery", "pakistan"):
        names = (
            "Normal called normal",
            "Accuracy when not uncertain",
            "Other disease called COVID-19",
        )
        unseen |= headlines(f"external.sources.{site}", *names, prefix=f"{site.title()}: ")
    findings = every["DAM-Net"]["test-2"]["findings"]
    other = headlines(
        "test-2",
        "Disease unlike pneumonia called one, and not uncertain",
        "Other disease called normal, and not uncertain",
        "AUC of abnormal, other v normal",
    )
    other |= {
        f"Seen as abnormal: {name} ({figure['films']} films)": partial(
            _shown, f"test-2.findings.{name}"
        )
        for name, figure in findings.items()
    }
    parts = {
        "method": tables.METHOD,
        "test": side_by_side(headlines("test", *TEST)),
        "firm": side_by_side(
            headlines("test", *FIRM)
            | {"Published cases of other pneumonia firmly called COVID-19": _case_reports}
        ),
        "external": side_by_side(unseen),
        "other": side_by_side(other),
        "steady": side_by_side(headlines("test", *STEADY)),
        "control": headline(_run(RECORDED / "control.json")["figures"]["test"], "Accuracy"),
        "pointing": _pointing(shipped),
        "scout": tables.scout(_stored(store.SCOUT)),
        "unseen_kinds": tables.scout(
            {
                k: v
                for k, v in _run(RECORDED / "scout.json")["figures"].items()
                if "lateral" in k or "knee" in k
            }
        ),
        "papers": _papers(RECORDED / "papers"),
        "earlier_papers": _papers(RECORDED / "papers-0.1.0"),
        "differences": "\n".join(
            f"- {NETWORKS[name].title}: {paper.difference}" for name, paper in PAPERS.items()
        ),
    }
    text = TEMPLATE.read_text(encoding="utf-8").format(**parts)
    (DOCS / "results.md").write_text(text, encoding="utf-8")


def _headline(path: str, name: str, figures: Figures) -> str:
    return headline(at(figures, path), name)


def _shown(path: str, figures: Figures) -> str:
    return shown(at(figures, path))


def _case_reports(figures: Figures) -> str:
    each = [figures["test"]["sources"][name]["pneumonia_firmly_covid"] for name in CASE_REPORTS]
    return f"{sum(round(f['value'] * f['films']) for f in each)} of {sum(f['films'] for f in each)}"


def _stored(folder: Path) -> Figures:
    return dict(store.read_config(folder)["figures"])


def _run(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _pointing(models: dict[str, Figures]) -> str:
    rows = [
        [label, *(shown(at(f, f"test.pointing.all.{key}")) for f in models.values())]
        for key, label in tables.POINTING.items()
    ]
    return tables.table(["", *models], rows)


def _papers(folder: Path) -> str:
    rows = []
    for name, paper in PAPERS.items():
        gains_file = folder / f"{name}.{GAINS}"
        gains = _run(gains_file) if gains_file.is_file() else {}
        for arm_name, arm in paper.arms.items():
            if (path := folder / f"{name}.{arm_name}.json").is_file():
                theirs = f"{arm.accuracy}%" if arm.accuracy else ""
                ours = [*_replicated(_run(path), paper), _gain(gains.get(arm_name))]
                rows.append([NETWORKS[name].title, arm_name, theirs, *ours])
    head = ["paper", "run", "its accuracy", "ours", "our COVID-19 sensitivity", "how"]
    return tables.table([*head, "points that main gains"], rows)


def _replicated(run: dict[str, Any], paper: Paper) -> list[str]:
    held, training = run["figures"]["held-out"], run["training"]
    how = f"{training['epochs']:g} epochs at {training['size']} px, "
    how += f"{held['accuracy']['films']:,} films held out"
    how += f" in {training['parts']} of {paper.folds} folds" if paper.folds else ""
    return [headline(held, "Accuracy"), headline(held, "COVID-19 sensitivity"), how]


def _gain(figure: Figures | None) -> str:
    if not figure:
        return ""
    value, low, high = (100 * figure[key] for key in ("value", "low", "high"))
    verdict = "a gain" if low > 0 else "a loss" if high < 0 else "no gain shown"
    return f"{value:+z.1f} ({low:+z.1f} to {high:+z.1f}): {verdict}"


if __name__ == "__main__":
    write_results()
