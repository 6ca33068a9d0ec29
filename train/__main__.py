"""`python -m train`: fit and evaluate."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from covid_models import UnusableWeights
from train.data import DataError
from train.recipes import DEFAULT, RECIPES, recipe_for

DATA_HELP = "a manifest CSV, a folder that holds manifest.csv, or one folder a class"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m train", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    fit = commands.add_parser("fit", help="train a model; repeat the command to resume it")
    fit.add_argument("--model", default="dam-net", metavar="NAME", help="a network, or scout")
    fit.add_argument("--data", type=Path, required=True, help="a manifest with train and val films")
    fit.add_argument("--out", type=Path, required=True, metavar="DIR")
    fit.add_argument("--recipe", choices=RECIPES, default=DEFAULT)
    fit.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        dest="settings",
        help="change the recipe's settings",
    )
    fit.add_argument("--classes", type=int, choices=(2, 3), default=3)
    fit.add_argument("--seed", type=int, default=0)
    fit.add_argument(
        "--leave-out",
        nargs="+",
        action="extend",
        default=[],
        metavar="SOURCE",
        help="sources to keep out; for the scout, kinds of picture",
    )
    fit.add_argument("--start-from", type=Path, metavar="DIR", help="begin with this model's trunk")

    evaluate = commands.add_parser("evaluate", help="measure a model on labelled films")
    evaluate.add_argument(
        "--model",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="names, folders, all, or scout; with several, their consensus is measured too",
    )
    evaluate.add_argument("--data", type=Path, required=True, help=DATA_HELP)
    evaluate.add_argument("--out", type=Path, required=True, metavar="DIR")
    evaluate.add_argument(
        "--split", nargs="+", action="extend", help="by default test and external"
    )
    evaluate.add_argument("--source", nargs="+", action="extend", help="these sources alone")
    evaluate.add_argument(
        "--record",
        action="store_true",
        help="also write the figures and card into the model's folder",
    )

    consensus = commands.add_parser(
        "consensus", help="calibrate the shipped models together on val"
    )
    consensus.add_argument("--data", type=Path, required=True)

    commands.add_parser("results", help="write docs/results.md from the recorded figures")
    return parser


def _fit(options: argparse.Namespace) -> None:
    recipe = recipe_for(options.model, options.recipe, options.classes).changed(options.settings)
    if options.model == "scout":
        from train.fit_scout import fit_scout

        fit_scout(options.data, options.out, recipe.films, options.seed, options.leave_out)
        return
    from train.fit import Run, fit

    fit(
        Run(
            options.model,
            options.data,
            options.out,
            recipe,
            options.classes,
            options.seed,
            tuple(options.leave_out),
            options.start_from,
        )
    )


def _run(options: argparse.Namespace) -> None:
    if options.command == "fit":
        _fit(options)
        print(f"The model is in {options.out}")
    elif options.command == "evaluate":
        from train.evaluate import Selection, evaluate

        selection = Selection(options.data, options.split, options.source)
        evaluate(options.model or ["dam-net"], selection, options.out, options.record)
    elif options.command == "consensus":
        from train.consensus import fit_consensus

        fit_consensus(options.data)
    else:
        from train.results import write_results

        write_results()


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _run(_parser().parse_args(argv))
    except (DataError, UnusableWeights, OSError) as error:
        print(f"train: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
