"""Measure models on labelled films, all on the same ones, and write a report for each."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from covid_eval import metrics, tables
from covid_eval.cases import Case
from covid_eval.csv_io import read_table
from covid_eval.report import Sets, write_report, write_summary
from covid_eval.scoring import consensus_records
from covid_eval.steadiness import largest_move, measure_steadiness, read_with_all
from covid_eval.summary import summarise
from covid_models import ensemble, load
from covid_models.config import Config
from covid_models.errors import DataError
from covid_models.model import Model
from covid_models.outputs import CLASSES
from covid_models.storage import store

from .chest_detector.evaluate import measure_scout
from .data.cache import ChestCache
from .data.importers import read_cases
from .data.provenance import LEARNT_FROM, UNVERIFIED, splits_for
from .engine import distributed
from .publish import cards
from .scoring import score

REPORTED_SPLITS = ("test", "external", UNVERIFIED)
LEFT_OUT = "left-out"

Figures = dict[str, Any]


@dataclass(frozen=True)
class Selection:
    data: Sequence[Path]
    splits: Sequence[str] = ()
    sources: Sequence[str] = ()

    def sets(self, models: Sequence[Model]) -> dict[str, list[Case]]:
        """Each split apart. With val come the sources that training left out, as one more set.

        Each further data set's `test` is a set of its own, so that the first stays comparable.
        """
        data = [
            (number, case) for number, path in enumerate(self.data, 1) for case in read_cases(path)
        ]
        cases = [case for _, case in data]
        if unknown := set(self.sources) - {case.source for case in cases}:
            raise DataError(f"The data has no source {unknown.pop()!r}.")
        wanted = [*self.splits, *[LEFT_OUT] * ("val" in self.splits)] or REPORTED_SPLITS
        sets: dict[str, list[Case]] = {name: [] for name in wanted}
        disputed = 0
        each = zip(*(_sets_for(model, cases) for model in models), strict=True)
        for (number, case), names in zip(data, each, strict=True):
            if self.sources and case.source not in self.sources:
                continue
            if (name := _shared_set(set(names))) in wanted:
                key = f"test-{number}" if name == "test" and number > 1 else name
                sets.setdefault(key, []).append(replace(case, split=name))
            else:
                disputed += any(name in wanted for name in names)
        if disputed:
            print(
                f"{disputed} films are left out, since they are not in the same split for every "
                "model. All models are scored on the same films."
            )
        found = {name: members for name, members in sets.items() if members}
        present = {case.split for members in found.values() for case in members}
        missing = [s for s in self.splits if s not in present and s != "val"]
        if missing or not found:
            raise DataError(
                f"The data has no films in the split {[*missing, *wanted][0]} for "
                "these models. A film that a model learnt from, or may have, is no test film."
            )
        if UNVERIFIED in found:
            print(tables.UNVERIFIED_NOTE)
        return found


def _sets_for(model: Model, cases: Sequence[Case]) -> list[str]:
    left_out = model.stored.get("training", {}).get("leave_out", ())
    return [
        LEFT_OUT if case.source in left_out and split in LEARNT_FROM else split
        for case, split in zip(cases, splits_for(model, cases), strict=True)
    ]


def _shared_set(names: set[str]) -> str:
    """The set that a film is in for every model, or else none."""
    if len(names) == 1:
        return names.pop()
    return UNVERIFIED if names <= set(REPORTED_SPLITS) else ""


def evaluate(names: Sequence[str], selection: Selection, out: Path, record: bool) -> None:
    if list(names) == ["scout"] or store.is_scout(Path(names[0])):
        if distributed.is_main_process():
            folder = store.SCOUT if names[0] == "scout" else Path(names[0])
            _evaluate_scout(folder, selection, out, record)
        return
    models = [load(name) for name in names for name in (store.MODELS if name == "all" else [name])]
    if len({model.name for model in models}) < len(models):
        raise DataError("Two of the models have one name. Rename a folder.")
    chests = {name: _usable(name, cases) for name, cases in selection.sets(models).items()}
    results = {m: {name: score(m, part) for name, part in chests.items()} for m in models}
    if not distributed.is_main_process():
        return
    first = next(iter(chests))
    extras = _steadiness(models, selection, first, chests[first].cases)

    def summarised(sets: Sets, model: Model | None) -> Figures:
        classes = model.classes if model else CLASSES
        figures = {name: summarise(records, classes) for name, records in sets.items()}
        figures[first] |= extras.get(model, {})
        return figures

    for model, sets in results.items():
        folder, figures = out / model.name if len(models) > 1 else out, summarised(sets, model)
        training = model.stored.get("training", {})
        write_report(folder, model.title, model.classes, sets, figures, training)
        if record:
            _record(model.folder, folder, figures, cards.model_card(model, figures))
    if len(voters := ensemble.voters(models)) > 1:
        sets = {name: consensus_records({m: results[m][name] for m in voters}) for name in chests}
        figures = summarised(sets, None)
        write_report(out / "consensus", "Consensus", CLASSES, sets, figures, {})
        if record and sorted(model.name for model in voters) == sorted(store.MODELS):
            _record(ensemble.FOLDER, out / "consensus", figures, cards.consensus_card(figures))


def _usable(name: str, cases: Sequence[Case]) -> ChestCache:
    chests = ChestCache(cases)
    if not chests.cases:
        reason = Counter(map(str, chests.failures.values())).most_common(1)[0][0]
        example = next(case for case, error in chests.failures.items() if str(error) == reason)
        raise DataError(
            f"None of the {len(cases)} {name} films can be read. {example.image}: {reason}"
        )
    return chests


def _steadiness(
    models: Sequence[Model], selection: Selection, name: str, cases: Sequence[Case]
) -> dict[Model | None, Figures]:
    """A corpus of small copies may list some of its test films as published, in originals.csv."""
    corpus, copies = selection.data[0], {}
    if name == "test" and not selection.sources and (corpus / "originals.csv").is_file():
        rows = read_table(corpus / "originals.csv", ["image"], ["small_copy"])
        copies = {
            Case(corpus / r["image"], "", "", r["image"]): corpus / r["small_copy"] for r in rows
        }
    steadiness = measure_steadiness(models, cases, list(copies) or cases)
    pairs = [
        (read_with_all(models, c.image), read_with_all(models, copy)) for c, copy in copies.items()
    ]
    return {
        model: {
            "steadiness": figures,
            "originals_gap": metrics.mean(
                [largest_move(large.get(model), small.get(model)) for large, small in pairs],
                [case.group for case in copies],
            ),
        }
        for model, figures in steadiness.items()
    }


def _evaluate_scout(folder: Path, selection: Selection, out: Path, record: bool) -> None:
    figures = measure_scout(folder, selection.data, selection.splits or ("test", "external"))
    write_summary(
        out, "Scout", tables.scout(figures), figures, store.read_config(folder)["training"]
    )
    if record:
        _record(folder, out, figures, cards.scout_card(folder, figures))


def _record(weights: Path, report: Path, figures: Figures, card: str) -> None:
    """Only totals go into a weights folder: no film, file name or patient id."""
    stored = store.read_config(weights)
    if "classes" in stored:  # format 1 tells this by the figures that are about to be replaced
        stored["knows_abnormal"] = Config.parse(stored).knows_abnormal
    store.write_config(weights, stored | {"figures": figures})
    (weights / store.CARD).write_text(card, encoding="utf-8")
    if f"({store.PLOTS})" in card:
        shutil.copyfile(report / store.PLOTS, weights / store.PLOTS)
