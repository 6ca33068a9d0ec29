"""What each `python -m train` command does. Each imports what it needs, so `--help` is quick."""

import runpy
from argparse import Namespace
from pathlib import Path

from covid_models.errors import DataError
from covid_models.storage import store

from .recipes import default_for, recipe_for


def fit(options: Namespace) -> None:
    from . import cross_validation, fit
    from .data.importers import read_cases
    from .data.prepare_data import prepare_data, splitter_for
    from .engine import distributed
    from .engine.checkpoint import began_in_format_1
    from .publish import push

    settings = options.settings + ([] if options.epochs is None else [f"epochs={options.epochs}"])
    several = options.folds is not None or options.each_source
    if options.push != bool(options.repo):
        raise DataError("--push and --repo USER/NAME go together.")
    cases = read_cases(*options.data)
    parent = store.read_config(options.start_from) if options.start_from else {}
    model = options.model or parent.get("architecture", "dam-net")
    if model == "scout":
        from .chest_detector.fit import fit_scout

        if several or options.push or distributed.world_size() > 1:
            raise DataError("The scout trains once, in one process, and is not pushed.")
        fit_scout(
            options.data,
            cases,
            options.out,
            settings,
            options.seed,
            options.leave_out,
            options.start_from,
        )
        return
    if several and (options.push or options.leave_out):
        raise DataError("--folds and --each-source go with neither --push nor --leave-out.")
    old_run = began_in_format_1(options.out)
    name = options.recipe or default_for(len(cases), bool(options.start_from), old_run)
    recipe = recipe_for(model, name, options.classes)
    if options.start_from and not (options.recipe or old_run):
        recipe = fit.with_architecture_of(options.start_from, recipe, options.classes)
    run = fit.Run(
        model,
        options.out,
        recipe.changed(settings),
        options.classes,
        options.seed,
        tuple(options.leave_out),
        options.start_from,
        options.teacher,
    )
    run.check(cases)
    if options.push and distributed.is_main_process():
        push.open_repo(options.repo, options.public)
    split = splitter_for(run.out)
    chests = prepare_data(cases, run.seed, split)
    if several:
        given = any(case.split == "test" for case in cases)
        used = ("train", "val") if given else ("train", "val", "test")
        pool = [case for case in chests.cases if case.split in used]
        parts = (
            cross_validation.sources(pool)
            if options.each_source
            else cross_validation.folds(pool, options.folds, run.seed, split)
        )
        cross_validation.cross_validate(run, chests.among(pool), parts, split)
        return
    trained = fit.fit(run, chests)
    if name == "fine-tune" and run.start_from:
        from .before_and_after import compare

        compare(run.start_from, trained, chests)
    print(f"The model is in {run.out}")
    if options.push and distributed.is_main_process():
        push.push_model(run.out, options.repo, options.public)


def evaluate(options: Namespace) -> None:
    from .evaluate import Selection, evaluate

    selection = Selection(options.data, options.split, options.source)
    evaluate(options.model or ["dam-net"], selection, options.out, options.record)


def paper(options: Namespace) -> None:
    from .papers.replicate import replicate

    if options.first_folds is not None and options.first_folds < 1:
        raise DataError("--first-folds must be at least 1.")
    replicate(
        options.name, options.data, options.out, options.only, options.first_folds, options.settings
    )


def push(options: Namespace) -> None:
    from .engine import distributed
    from .publish import push

    if distributed.is_main_process():
        push.push_model(options.folder, options.repo, options.public)


def space(options: Namespace) -> None:
    from .engine import distributed
    from .publish import push

    if distributed.is_main_process():
        push.push_space(options.repo, options.public, options.cases, options.model)


def consensus(options: Namespace) -> None:
    from .consensus import fit_consensus

    fit_consensus(options.data)


def results(_: Namespace) -> None:
    script = Path(__file__).parents[1] / "tools" / "results.py"
    if not script.is_file():
        raise DataError("`results` rewrites the manual, so it runs only in a clone.")
    runpy.run_path(str(script), run_name="__main__")
