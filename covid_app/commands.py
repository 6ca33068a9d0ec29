"""What `covid-cxr predict`, `report` and `fetch` do."""

import itertools
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from covid_app import phrases, records
from covid_app.errors import UnusableRequest
from covid_app.folders import files_under
from covid_models import MODELS, RefusedFilm, UnreadableFilm, UnusableWeights, find_chest, load
from covid_models.chest import shipped_finder
from covid_models.files import cache_folder
from covid_models.model import Model
from covid_models.panel import consensus
from covid_models.result import Explanation, Prediction


def load_chosen(names: Sequence[str] | None) -> list[Model]:
    """A model that is named must load. With "all", one that cannot is reported and left out."""
    models: list[Model] = []
    for name in names or MODELS[:1]:
        for member in MODELS if name == "all" else [name]:
            try:
                add_model(models, load(member))
            except UnusableWeights as error:
                if name != "all" or member == MODELS[0]:
                    raise
                print(f"Going on without {member}. {error}", file=sys.stderr)
    return models


def add_model(models: list[Model], model: Model) -> None:
    """The same weights count once; two folders of one name are told apart by their version."""
    if (model.name, model.version) not in {(other.name, other.version) for other in models}:
        if model.name in {other.name for other in models}:
            model.name += f"@{model.version}"
        models.append(model)


def predict(
    paths: Sequence[Path], names: Sequence[str] | None, as_json: bool, overlays: Path | None
) -> int:
    files = list(_files(paths, overlays))
    models = load_chosen(names)
    if overlays:
        overlays.mkdir(parents=True, exist_ok=True)
    failed = False
    for path in tqdm(files, unit="film", delay=2, leave=False, disable=None):
        try:
            if path.is_dir():
                raise UnreadableFilm("The folder holds no files, or cannot be listed.")
            chest = find_chest(path)
        except (RefusedFilm, UnreadableFilm) as error:
            failed = True
            record, text = records.failure(error), f"  {error.status}: {error}"
        else:
            readings = {model: model.explain(chest) for model in models}
            record, text = records.success(readings), _describe(readings)
            if overlays:
                failed |= not _save_overlays(overlays, path, readings)
        line = json.dumps({"file": str(path)} | record)
        tqdm.write(line if as_json else f"{_printable(str(path))}\n{text}")
        sys.stdout.flush()
    return int(failed)


def _files(paths: Sequence[Path], overlays: Path | None) -> Iterator[Path]:
    for path in paths:
        yield from (list(files_under(path, overlays)) or [path]) if path.is_dir() else [path]


def _printable(text: str) -> str:
    """A file's name must not move the cursor or forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _describe(readings: Mapping[Model, Prediction]) -> str:
    named = {_printable(model.title): reading for model, reading in readings.items()}
    lines = list(next(iter(named.values())).corrections)
    flag = phrases.disagreement({title: reading.label for title, reading in named.items()})
    if agreed := consensus(readings):
        named["Consensus"] = agreed
    for title, reading in named.items():
        shares = (f"{name} {phrases.percent(p)}" for name, p in reading.probabilities.items())
        lines.append(
            f"{title}: {phrases.headline(reading)} ({', '.join(shares)}; "
            f"abnormal {phrases.percent(reading.abnormal)})"
        )
    return "\n".join(f"  {line}" for line in [*lines, flag] if line)


def _save_overlays(folder: Path, film: Path, readings: Mapping[Model, Explanation]) -> bool:
    """Never over another file: two films of one name, or an earlier run, each keep their own."""
    try:
        for model, explanation in readings.items():
            stem = f"{film.stem[:60]}.{model.name.replace('/', '-')}"
            names = (f"{stem}{f'-{n}' if n > 1 else ''}.jpg" for n in itertools.count(1))
            free = next(name for name in names if not (folder / name).exists())
            with (folder / free).open("xb") as file:
                explanation.overlay().save(file, "JPEG", quality=95)
    except OSError as error:
        tqdm.write(f"No overlay for {_printable(str(film))}: {error.strerror}.", sys.stderr)
        return False
    return True


def report(
    film: Path, out: Path, names: Sequence[str] | None, impression: str, whole: bool
) -> None:
    from covid_app.report import write_report

    if out.exists():
        raise UnusableRequest(f"{out} exists already. Choose another --out.")
    chest = find_chest(film)
    readings = {model: model.explain(chest) for model in load_chosen(names or ["all"])}
    pdf = write_report(readings, impression, whole)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(pdf)


def fetch() -> None:
    shipped_finder()
    for model in map(load, MODELS):
        if model.config.listing.fetches:
            model.network  # noqa: B018 - its graph may be there without the layers themselves
    print(f"Every model now works without a network. What they need is in {cache_folder()}")
