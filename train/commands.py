"""What each `python -m train` command does. Each imports what it needs, so `--help` is quick."""

from argparse import Namespace

from train.data import DataError
from train.recipes import default_for, recipe_for


def fit(options: Namespace) -> None:
    from train import fit, protocols, push, study, team
    from train.fit_scout import fit_scout
    from train.importers import read_cases

    settings = options.settings + ([] if options.epochs is None else [f"epochs={options.epochs}"])
    cases = read_cases(*options.data)
    name = options.recipe or default_for(options.model, len(cases))
    recipe = recipe_for(options.model, name, options.classes).changed(settings)
    several = options.folds is not None or options.each_source
    if options.push != bool(options.repo):
        raise DataError("--push and --repo USER/NAME go together.")
    if options.model == "scout":
        if several or options.push or team.size() > 1:
            raise DataError("The scout trains once, in one process, and is not pushed.")
        fit_scout(
            options.data,
            cases,
            options.out,
            recipe.films,
            options.seed,
            options.leave_out,
            options.start_from,
        )
        return
    if several and (options.push or options.leave_out):
        raise DataError("--folds and --each-source go with neither --push nor --leave-out.")
    run = fit.Run(
        options.model,
        options.out,
        recipe,
        options.classes,
        options.seed,
        tuple(options.leave_out),
        options.start_from,
        options.teacher,
    )
    run.check(cases)
    if options.push and team.leads():
        push.open_repo(options.repo, options.public)
    chests = study.studied(cases, run.seed)
    if several:
        given = any(case.split == "test" for case in cases)
        pool = [
            c
            for c in chests.cases
            if c.split in ("train", "val") or (c.split == "test" and not given)
        ]
        parts = (
            protocols.sources(pool)
            if options.each_source
            else protocols.folds(pool, options.folds, run.seed)
        )
        protocols.cross_validate(run, chests.among(pool), parts)
        return
    fit.fit(run, chests)
    if team.leads():
        study.write_split(run.out, chests.cases)
        print(f"The model is in {run.out}")
        if options.push:
            push.push_model(run.out, options.repo, options.public)


def evaluate(options: Namespace) -> None:
    from train.evaluate import Selection, evaluate

    selection = Selection(options.data, options.split, options.source)
    evaluate(options.model or ["dam-net"], selection, options.out, options.record)


def paper(options: Namespace) -> None:
    from train.replicate import replicate

    if options.first_folds is not None and options.first_folds < 1:
        raise DataError("--first-folds must be at least 1.")
    replicate(
        options.name, options.data, options.out, options.only, options.first_folds, options.settings
    )


def push(options: Namespace) -> None:
    from train import push, team

    if team.leads():
        push.push_model(options.folder, options.repo, options.public)


def space(options: Namespace) -> None:
    from train import push, team

    if team.leads():
        push.push_space(options.repo, options.public)


def consensus(options: Namespace) -> None:
    from train.consensus import fit_consensus

    fit_consensus(options.data)


def results(_: Namespace) -> None:
    from train.results import write_results

    write_results()
