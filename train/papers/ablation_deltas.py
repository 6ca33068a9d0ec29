"""What a paper's main run gains over each of its ablations, film by film."""

import json
from collections.abc import Sequence
from pathlib import Path

from covid_eval import metrics
from covid_eval.csv_io import read_table
from covid_models.storage.files import replacing

GAINS = "gains.json"


def write_deltas(out: Path, runs: Sequence[str]) -> None:
    """`runs` begins with the main one. Those that are not in `out` yet are passed over."""
    tables = {name: out / name / "films.csv" for name in runs}
    done = {name: read_table(path) for name, path in tables.items() if path.is_file()}
    if (main := done.pop(runs[0], None)) and done:
        gains = {name: gain(main, rows) for name, rows in done.items()}
        with replacing(out / GAINS) as draft:
            draft.write_text(json.dumps(gains) + "\n", encoding="utf-8")


def gain(main: Sequence[dict[str, str]], other: Sequence[dict[str, str]]) -> metrics.Figure | None:
    """In accuracy, over the films that both held out. Pairing cancels how hard each film is."""
    right = {row["image"]: _is_right(row) for row in other}
    shared = [row for row in main if row["image"] in right]
    steps = [_is_right(row) - right[row["image"]] for row in shared]
    return metrics.mean(steps, [row["group"] for row in shared])


def _is_right(row: dict[str, str]) -> bool:
    if row["label"] == "non-covid":
        return row["truth"] != "covid"
    return row["label"] == row["truth"]
