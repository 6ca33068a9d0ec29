"""The files that say how one model did: a report, its figures, its plots, and a row a film."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from covid_eval import tables
from covid_eval.csv_io import write_table
from covid_eval.plots import draw_plots
from covid_eval.scoring import Scored
from covid_models.storage import store

WORST = 20

Sets = dict[str, list[Scored]]


def write_report(
    folder: Path,
    title: str,
    classes: Sequence[str],
    sets: Sets,
    figures: dict[str, Any],
    training: Mapping[str, Any],
) -> None:
    records = [record for part in sets.values() for record in part]
    first = next(iter(sets))
    _write_csv(folder / "films.csv", records, classes)
    draw_plots(folder / store.PLOTS, first, sets[first], classes, training.get("curve", []))
    text = f"{tables.measurements(figures)}\n\n## Worst mistakes\n\n{_worst(records)}"
    write_summary(folder, title, text, figures, training)


def write_summary(
    folder: Path, title: str, text: str, figures: dict[str, Any], training: Mapping[str, Any]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stored = {"title": title, "training": training, "figures": figures}
    (folder / "figures.json").write_text(json.dumps(stored) + "\n", encoding="utf-8")
    page = f"# {tables.as_text(title)}\n\n{text}\n"
    (folder / "report.md").write_text(page, encoding="utf-8", errors="replace")
    print(f"The report is in {folder / 'report.md'}")


def _write_csv(path: Path, records: Sequence[Scored], classes: Sequence[str]) -> None:
    def row(record: Scored) -> list[object]:
        case, seen = record.case, record.prediction
        facts = [str(case.image), case.split, case.source, case.group, case.label]
        if not seen:
            return [*facts, record.status, record.reason]
        numbers = (seen.abnormal, *seen.probabilities.values())
        rounded = ["" if number is None else round(number, 5) for number in numbers]
        return [*facts, record.status, "", seen.label, seen.uncertain, *rounded, seen.doubt or ""]

    head = ["image", "split", "source", "group", "truth", "status", "reason", "label", "uncertain"]
    write_table(path, [*head, "abnormal", *classes, "doubt"], map(row, records))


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
