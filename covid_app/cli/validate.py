"""`covid-cxr validate`: score the models on a site's own labelled films."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from covid_app.cli.batch import in_order
from covid_app.cli.models import load_chosen
from covid_app.errors import UnusableRequest
from covid_app.server.archive import Archive
from covid_app.studies import keep_one_a_study, reason_to_set_aside
from covid_eval import tables
from covid_eval.cases import LABELS
from covid_eval.spellings import class_meant
from covid_eval.validation.analysis import HEADER_FACTS, Validation
from covid_eval.validation.labels import LEAVE_OUT, Labels, Sheet, label_films
from covid_eval.validation.local_calibration import calibrate_locally
from covid_eval.validation.matching import Item
from covid_eval.validation.results import Results
from covid_models import RefusedFilm, UnreadableFilm, find_chest
from covid_models.errors import DataError
from covid_models.imaging.reader import SUFFIXES, read_study
from covid_models.model import Model
from covid_models.storage.files import replacing
from covid_models.storage.folders import files_under
from covid_models.terminal import printable

LISTED = 20  # of each kind of problem; left-out.csv has them all

Opener = Callable[[], Path | bytes]


def run(options: Namespace) -> int:
    sheet = Sheet.read(options.labels.read_bytes(), options.labels.name) if options.labels else None
    meanings = dict(map(_meaning, options.map))
    with _files(options.films, options.out) as files:
        items = [_item(name, opener) for name, opener in files.items()]
    label = partial(label_films, items, sheet, options.file_column, options.label_column, meanings)
    labels = label()
    if labels.columns:
        file, word = labels.file_column, labels.label_column
        print(printable(f"Files: the column {file!r}. Labels: the column {word!r}."))
    _check(labels, options)
    problems = labels.problem_lines(LISTED)
    _warn(problems)
    models = load_chosen(options.model or ["all"])
    if options.calibrate and options.calibrate not in [model.name for model in models]:
        raise UnusableRequest(f"--calibrate needs one of: {', '.join(m.name for m in models)}.")
    # A row that fits several films of one study is settled once its laterals are known.
    doubtful = [item for item in items if item.study.id and item.status == "ok"]
    wanted = list(dict.fromkeys([*(film.item for film in labels.films), *doubtful]))
    with _files(options.films, options.out) as files:
        frontals: dict[str, Item] = {}
        for item in in_order(lambda item: _read(item, files[item.name], models), wanted):
            keep_one_a_study(frontals, item)
    labels = label()
    _check(labels, options)
    _warn([line for line in labels.problem_lines(LISTED) if line not in problems])
    validation = Validation(labels.films, models, options.condition, options.score_column)
    results, local, refusal = Results(validation, labels, options.by), None, None
    if options.calibrate:
        model = next(model for model in models if model.name == options.calibrate)
        try:
            local = calibrate_locally(validation, model, options.sensitivity)
        except DataError as error:  # the report is still worth the wait
            refusal = error
    own = (
        {f"{local.model.name}/{name}": data for name, data in local.files().items()}
        if local
        else {}
    )
    for name, data in (results.files(local) | own).items():
        with replacing(options.out / name) as draft:
            draft.write_bytes(data)
    for shown in [results.summary(), *([local.table()] if local else [])]:
        print(f"\n{tables.aligned(shown)}\n")
    aside = sum(item.status == "set aside" for item in items)
    said = [
        *results.overview(),
        *[f"{aside:,} other files are set aside."] * bool(aside),
        *results.differences,
    ]
    print(*map(printable, said), f"The report is in {options.out / 'report.pdf'}", sep="\n")
    if refusal:
        raise refusal
    return 0


def _meaning(given: str) -> tuple[str, str]:
    word, _, name = given.rpartition("=")
    if not word or not (label := LEAVE_OUT if name == LEAVE_OUT else class_meant(name)):
        raise UnusableRequest(
            f"--map takes WORD=CLASS, where CLASS is one of: {', '.join([*LABELS, LEAVE_OUT])}."
        )
    return word, label


def _check(labels: Labels, options: Namespace) -> None:
    if unknown := labels.unknown_words:
        raise UnusableRequest(
            f"These labels name no class: {', '.join(map(repr, unknown[:LISTED]))}. Give each as "
            f"--map WORD=CLASS, with one of {', '.join([*LABELS, LEAVE_OUT])}; or choose another "
            "--label-column."
        )
    for name in [*options.by, *filter(None, [options.score_column])]:
        if name not in [*labels.columns, *HEADER_FACTS]:
            raise UnusableRequest(
                f"There is no column {name!r}. Choose from: "
                f"{', '.join([*labels.columns, *HEADER_FACTS])}."
            )


def _warn(lines: Sequence[str]) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


@contextmanager
def _files(films: Path, out: Path) -> Iterator[dict[str, Opener]]:
    if films.is_dir():
        own = out.resolve() if out.resolve() != films.resolve() else None
        paths = (
            p
            for p in files_under(films)
            if not (own and own.is_relative_to(films.resolve()) and p.resolve().is_relative_to(own))
        )
        top = films.resolve().name
        yield {f"{top}/{path.relative_to(films).as_posix()}": partial(Path, path) for path in paths}
        return
    archive = Archive(films.open("rb"))
    try:
        yield {name: partial(archive.take, number) for number, name in enumerate(archive.names)}
    finally:
        archive.close()


def _item(name: str, opener: Opener) -> Item:
    """From its header alone, so that a wrong sheet is found before any film is read."""
    item = Item(name)
    with suppress(UnreadableFilm):  # reading it gives the cause
        if study := read_study(opener()):
            item.study = study
        elif Path(name).suffix.lower() not in SUFFIXES and Path(name).suffix:
            item.status, item.reason = "set aside", "Not a picture."
    return item


def _read(item: Item, opener: Opener, models: Sequence[Model]) -> Item:
    try:
        chest = find_chest(opener())
        item.readings = {model: model.predict(chest) for model in models}
    except (RefusedFilm, UnreadableFilm) as error:
        aside = reason_to_set_aside(item.name, error)
        item.status, item.reason = "set aside" if aside else error.status, aside or str(error)
    return item
