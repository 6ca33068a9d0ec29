"""Measure models on labelled films, and write each one's CSV, figures, plots and report."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from covid_models import load, panel, store
from covid_models.model import Model
from covid_models.outputs import CLASSES
from train import cards, tables, team
from train.chests import Chests
from train.consensus import combined
from train.data import Case, DataError, in_split
from train.figures import summarise
from train.importers import read_cases
from train.originals import originals_gap
from train.plots import draw_plots
from train.scoring import Scored, score
from train.scout_report import measure_scout
from train.sheets import write_table
from train.study import SPLIT_FILE

REPORTED_SPLITS = ("test", "external")
LEFT_OUT = "left-out"
WORST = 20

Sets = dict[str, list[Scored]]


@dataclass(frozen=True)
class Selection:
    data: Path
    splits: Sequence[str] | None = None
    sources: Sequence[str] | None = None

    def sets(self, model: Model) -> dict[str, list[Case]]:
        """Each split apart. With val come the sources that training left out, as one more set."""
        cases = _with_splits(read_cases(self.data), model)
        left_out = model.stored.get("training", {}).get("leave_out", ())
        if unknown := set(self.sources or ()) - {case.source for case in cases}:
            raise DataError(f"The data has no source {unknown.pop()!r}.")
        cases = [case for case in cases if not self.sources or case.source in self.sources]
        present = [name for name in REPORTED_SPLITS if any(case.split == name for case in cases)]
        sets = {name: in_split(cases, name) for name in self.splits or present or ["test"]}
        if "val" in sets:
            sets["val"] = [case for case in sets["val"] if case.source not in left_out]
            sets[LEFT_OUT] = [
                case for case in cases if case.source in left_out and case.split in ("train", "val")
            ]
        return {name: members for name, members in sets.items() if members}


def _with_splits(cases: Sequence[Case], model: Model) -> list[Case]:
    """A film with no split is a test film, unless this model's own run put it elsewhere."""
    own = model.folder / SPLIT_FILE
    made = {case.image: case for case in read_cases(own)} if own.is_file() else {}
    return [
        case if case.split else made.get(case.image.resolve(), replace(case, split="test"))
        for case in cases
    ]


def evaluate(names: Sequence[str], selection: Selection, out: Path, record: bool) -> None:
    if list(names) == ["scout"] or _is_scout(Path(names[0])):
        folder = store.SHIPPED / "scout" if names[0] == "scout" else Path(names[0])
        if team.leads():
            _evaluate_scout(folder, selection, out, record)
        return
    models = [load(name) for name in names for name in (store.MODELS if name == "all" else [name])]
    if len({model.name for model in models}) < len(models):
        raise DataError("Two of the models have one name. Rename a folder.")
    results: dict[Model, Sets] = {}
    for model in models:
        training = model.stored.get("training", {})
        cases = selection.sets(model)
        sets = results[model] = {name: score(model, Chests(part)) for name, part in cases.items()}
        if not team.leads():
            continue
        figures = {name: summarise(records, model.classes) for name, records in sets.items()}
        if "test" in figures and not selection.sources:
            figures["test"]["originals_gap"] = originals_gap(model, selection.data)
        folder = out / model.name if len(models) > 1 else out
        write_report(folder, model.title, model.classes, sets, figures, training)
        if record:
            _record(model.folder, folder, figures, cards.model_card(model, figures))
    if len(voters := panel.voters(models)) > 1 and team.leads():
        shared = [name for name in results[voters[0]] if all(name in results[m] for m in voters)]
        sets = {name: combined({m: results[m][name] for m in voters}) for name in shared}
        figures = {name: summarise(records, CLASSES) for name, records in sets.items()}
        write_report(out / "consensus", "Consensus", CLASSES, sets, figures, {})
        if record and sorted(model.name for model in voters) == sorted(store.MODELS):
            _record(panel.FOLDER, out / "consensus", figures, cards.consensus_card(figures))


def _is_scout(folder: Path) -> bool:
    return folder.is_dir() and store.read_config(folder).get("architecture") == "scout"


def _evaluate_scout(folder: Path, selection: Selection, out: Path, record: bool) -> None:
    figures = measure_scout(folder, selection.data, selection.splits or REPORTED_SPLITS)
    _write_figures(out, "Scout", figures, store.read_config(folder)["training"])
    _write_text(out, f"# Scout\n\n{tables.scout(figures)}\n")
    if record:
        _record(folder, out, figures, cards.scout_card(figures))


def write_report(
    folder: Path,
    title: str,
    classes: Sequence[str],
    sets: Sets,
    figures: dict[str, Any],
    training: dict[str, Any],
) -> None:
    records = [record for part in sets.values() for record in part]
    _write_figures(folder, title, figures, training)
    _write_csv(folder / "films.csv", records, classes)
    first = next(iter(sets))
    draw_plots(folder / store.PLOTS, first, sets[first], classes, training.get("curve", []))
    _write_text(
        folder,
        f"# {tables.as_text(title)}\n\n{tables.measurements(figures)}\n\n"
        f"## Worst mistakes\n\n{_worst(records)}\n",
    )


def _write_figures(
    folder: Path, title: str, figures: dict[str, Any], training: dict[str, Any]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stored = {"title": title, "training": training, "figures": figures}
    (folder / "figures.json").write_text(json.dumps(stored) + "\n", encoding="utf-8")


def _write_text(folder: Path, text: str) -> None:
    (folder / "report.md").write_text(text, encoding="utf-8", errors="replace")
    print(f"The report is in {folder / 'report.md'}")


def _write_csv(path: Path, records: Sequence[Scored], classes: Sequence[str]) -> None:
    def row(record: Scored) -> list[object]:
        case, seen = record.case, record.prediction
        facts = [str(case.image), case.split, case.source, case.group, case.label]
        numbers = (
            [round(n, 5) for n in (seen.abnormal, *seen.probabilities.values())] if seen else []
        )
        call = [seen.label, seen.uncertain] if seen else []
        return [*facts, record.status, record.reason, *call, *numbers]

    head = ["image", "split", "source", "group", "truth", "status", "reason", "label", "uncertain"]
    write_table(path, [*head, "abnormal", *classes], map(row, records))


def _worst(records: Sequence[Scored]) -> str:
    wrong = [
        (seen.probabilities[seen.label], record)
        for record in records
        if (seen := record.prediction)
        and record.case.label in seen.probabilities
        and seen.label != record.case.label
    ]
    rows = [
        [str(r.case.image), r.case.source, r.case.label, r.called, f"{confidence:.1%}"]
        for confidence, r in sorted(wrong, key=lambda pair: -pair[0])[:WORST]
    ]
    return tables.table(["film", "source", "truth", "called", "confidence"], rows)


def _record(weights: Path, report: Path, figures: dict[str, Any], card: str) -> None:
    """Only totals go into a weights folder: no film, file name or patient id."""
    store.write_config(weights, store.read_config(weights) | {"figures": figures})
    (weights / store.CARD).write_text(card, encoding="utf-8")
    if f"({store.PLOTS})" in card:
        shutil.copyfile(report / store.PLOTS, weights / store.PLOTS)
