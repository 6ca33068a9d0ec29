"""`covid-cxr predict`: read files a few at a time, and answer in their order."""

import io
import itertools
import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from covid_app import phrases, records
from covid_app.cli.batch import in_order
from covid_app.cli.models import load_chosen
from covid_models import RefusedFilm, UnreadableFilm, find_chest
from covid_models.ensemble import consensus
from covid_models.model import Model
from covid_models.prediction import Explanation, Prediction
from covid_models.storage.files import replacing
from covid_models.storage.folders import files_under
from covid_models.terminal import printable

OVERLAY_MARK = b"covid-cxr overlay"  # a JPEG comment, by which a folder's overlays are left out


class Outcome(NamedTuple):
    path: Path
    record: dict[str, Any]
    text: str
    overlays: dict[str, bytes]  # a JPEG for each model's name


def run(options: Namespace) -> int:
    overlays: Path | None = options.overlays
    files = list(_files(options.paths, overlays))
    models = load_chosen(options.model)
    if overlays:
        overlays.mkdir(parents=True, exist_ok=True)

    failed = False
    for outcome in in_order(lambda path: _read(path, models, overlays is not None), files):
        failed |= outcome.record["status"] != "ok"
        if overlays:
            outcome.record["overlays"] = saved = _save_overlays(overlays, outcome)
            failed |= len(saved) < len(outcome.overlays)
        line = json.dumps({"file": str(outcome.path)} | outcome.record)
        tqdm.write(line if options.json else f"{printable(str(outcome.path))}\n{outcome.text}")
        sys.stdout.flush()
    return int(failed)


def _read(path: Path, models: Sequence[Model], with_overlays: bool) -> Outcome:
    try:
        if path.is_dir():
            raise UnreadableFilm("The folder holds no files, or cannot be listed.")
        chest = find_chest(path)
    except (RefusedFilm, UnreadableFilm) as error:
        return Outcome(path, records.failure(error), f"  {error.status}: {error}", {})
    readings = {model: model.explain(chest) for model in models}
    overlays = {m.name: _jpeg(seen) for m, seen in readings.items()} if with_overlays else {}
    return Outcome(path, records.success(readings), _describe(readings), overlays)


def _jpeg(explanation: Explanation) -> bytes:
    file = io.BytesIO()
    explanation.overlay().save(file, "JPEG", quality=95, comment=OVERLAY_MARK)
    return file.getvalue()


def _files(paths: Sequence[Path], overlays: Path | None) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        # An overlay folder inside this one is passed over whole: release 0.1.0 marked no overlay.
        inner = overlays and overlays.resolve() != path.resolve() and overlays.resolve()
        skipped = inner if inner and inner.is_relative_to(path.resolve()) else None
        films = [
            file
            for file in files_under(path)
            if not (skipped and file.resolve().is_relative_to(skipped)) and not _is_overlay(file)
        ]
        yield from films or [path]


def _is_overlay(path: Path) -> bool:
    try:
        with path.open("rb") if path.suffix == ".jpg" and path.is_file() else io.BytesIO() as file:
            return OVERLAY_MARK in file.read(100)
    except OSError:  # reading it as a film gives the cause
        return False


def _describe(readings: Mapping[Model, Prediction]) -> str:
    named = {printable(model.title): reading for model, reading in readings.items()}
    first = next(iter(named.values()))
    lines = [*first.corrections, *first.warnings]
    lines += [printable(said) for model in readings for said in phrases.about_model(model)]
    flag = phrases.agreement({title: reading.label for title, reading in named.items()})
    if agreed := consensus(readings):
        named["Consensus"] = agreed
    for title, reading in named.items():
        shares = (f"{name} {phrases.percent(p)}" for name, p in reading.probabilities.items())
        abnormal = (
            "" if reading.abnormal is None else f"; abnormal {phrases.percent(reading.abnormal)}"
        )
        lines.append(f"{title}: {phrases.headline(reading)} ({', '.join(shares)}{abnormal})")
    return "\n".join(f"  {line}" for line in [*lines, flag] if line)


def _save_overlays(folder: Path, outcome: Outcome) -> dict[str, str]:
    """Never over another file: two films of one name, or an earlier run, each keep their own."""
    saved = {}
    try:
        for model, jpeg in outcome.overlays.items():
            stem = f"{outcome.path.stem[:60]}.{model.replace('/', '-')}"
            names = (f"{stem}{f'-{n}' if n > 1 else ''}.jpg" for n in itertools.count(1))
            free = next(name for name in names if not (folder / name).exists())
            with replacing(folder / free) as draft:  # a full disk leaves no half of a picture
                draft.write_bytes(jpeg)
            saved[model] = str(folder / free)
    except OSError as error:
        tqdm.write(f"No overlay for {printable(str(outcome.path))}: {error.strerror}.", sys.stderr)
    return saved
