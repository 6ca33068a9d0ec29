"""Train, measure and publish models. `fit` and `evaluate` also run under torchrun."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from covid_models import UnusableWeights
from covid_models.errors import DataError, is_out_of_memory
from covid_models.terminal import escape_what_cannot_be_printed

from . import commands
from .papers.definitions import PAPERS
from .recipes import RECIPES

DATA = "class folders, a manifest CSV, COVIDx lists or Cohen's metadata.csv; repeat it for several"
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def _parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=name, description=__doc__)
    add = parser.add_subparsers(dest="command", required=True).add_parser
    fit = add("fit", help="train a model; repeat the command to resume it")
    evaluate = add("evaluate", help="measure models on labelled films")
    paper = add("paper", help="run a paper's own recipe and protocol")
    push = add("push", help="publish a weights folder on the Hub")
    space = add("space", help="publish the app as a Space")
    consensus = add("consensus", help="calibrate the shipped models together on val")
    add("results", help="write docs/results.md from the recorded figures")

    for command in (fit, evaluate, paper, consensus):
        command.add_argument(
            "--data", type=Path, required=True, action="append", metavar="PATH", help=DATA
        )
    for command in (fit, evaluate, paper):
        command.add_argument("--out", type=Path, required=True, metavar="DIR")
    for command in (fit, paper):
        command.add_argument(
            "--set", **SEVERAL, dest="settings", metavar="NAME=VALUE", help="change the recipe"
        )
    for command in (fit, push, space):
        command.add_argument("--repo", required=command is not fit, metavar="USER/NAME")
        command.add_argument("--public", action="store_true", help="otherwise the repo is private")

    fit.add_argument(
        "--model", metavar="NAME", help="a network, timm/NAME or scout; by default dam-net"
    )
    fit.add_argument("--recipe", choices=RECIPES, help="by default steady, or small-set")
    fit.add_argument("--epochs", type=float, help="as many films as this many passes over train")
    fit.add_argument("--classes", type=int, choices=(2, 3), default=3)
    fit.add_argument("--seed", type=int, default=0)
    fit.add_argument("--start-from", type=Path, metavar="DIR", help="continue from this model")
    fit.add_argument("--teacher", type=Path, metavar="DIR", help="also learn to imitate this model")
    fit.add_argument(
        "--leave-out", **SEVERAL, metavar="SOURCE", help="for the scout, kinds of picture"
    )
    fit.add_argument("--push", action="store_true", help="publish to --repo when done")
    several = fit.add_mutually_exclusive_group()
    several.add_argument("--folds", type=int, metavar="K", help="cross-validate by patient")
    several.add_argument("--each-source", action="store_true", help="leave each source out in turn")

    evaluate.add_argument(
        "--model", **SEVERAL, metavar="NAME", help="names, folders, all, or scout"
    )
    evaluate.add_argument("--split", **SEVERAL, help="by default test and external")
    evaluate.add_argument("--source", **SEVERAL, help="these sources alone")
    evaluate.add_argument(
        "--record", action="store_true", help="rewrite each model's figures and card"
    )

    paper.add_argument("name", choices=PAPERS)
    paper.add_argument("--only", **SEVERAL, metavar="RUN", help="such as main; by default all")
    paper.add_argument("--first-folds", type=int, metavar="N", help="stop after this many folds")
    push.add_argument("folder", type=Path, metavar="DIR")
    space.add_argument(
        "--cases", type=Path, metavar="SHEET", help="with this sheet's teaching cases"
    )
    space.add_argument("--model", **SEVERAL, metavar="DIR", help="with this model too")
    return parser


def main(argv: Sequence[str] | None = None, name: str = "python -m train") -> int:
    escape_what_cannot_be_printed()
    options = _parser(name).parse_args(argv)
    from .engine import distributed

    try:
        with distributed.process_group():
            getattr(commands, options.command)(options)
    except (DataError, UnusableWeights, OSError) as error:
        print(f"train: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(
            f"train: {error}. Install the training extra: pip install '.[train]'", file=sys.stderr
        )
        return 2
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        print(
            "train: There is too little free memory. Try a smaller `--set batch=N`.",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
