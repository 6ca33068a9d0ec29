"""The covid-cxr command. Each subcommand imports what it needs, so `--help` is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from covid_app.errors import UnusableRequest
from covid_models import MODELS, RefusedFilm, UnreadableFilm, UnusableWeights
from covid_models.errors import DataError, is_out_of_memory
from covid_models.networks import training_package
from covid_models.terminal import escape_what_cannot_be_printed

MODEL_HELP = f"{', '.join(MODELS)}, all, a weights folder or a Hub repo; repeat it for several"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="covid-cxr", description="Read chest X-rays, for research and teaching."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    predict = commands.add_parser("predict", help="read files and folders")
    predict.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file or a folder")
    predict.add_argument("--model", action="append", metavar="NAME", help=MODEL_HELP)
    predict.add_argument("--json", action="store_true", help="print one JSON line a file")
    predict.add_argument(
        "--overlays", type=Path, metavar="DIR", help="write Grad-CAM pictures here"
    )

    report = commands.add_parser("report", help="write a PDF of one film")
    report.add_argument("film", type=Path)
    report.add_argument("--out", type=Path, required=True, metavar="PDF", help="must not exist yet")
    report.add_argument("--model", action="append", metavar="NAME", help=MODEL_HELP)
    report.add_argument("--impression", default="", metavar="TEXT", help="the reader's own words")
    report.add_argument(
        "--whole-film", action="store_true", help="show the corners too, where names are burnt in"
    )

    validate = commands.add_parser("validate", help="score the models on your own labelled films")
    validate.add_argument("films", type=Path, metavar="FILMS", help="a folder or a zip")
    validate.add_argument(
        "--labels", type=Path, metavar="SHEET", help="CSV or .xlsx; not needed for class folders"
    )
    for column in ("file", "label"):
        validate.add_argument(
            f"--{column}-column", default="", metavar="NAME", help="by default it is guessed"
        )
    validate.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="WORD=CLASS",
        help="what one of your labels means",
    )
    validate.add_argument(
        "--model", action="append", metavar="NAME", help=f"{MODEL_HELP}; by default all"
    )
    validate.add_argument(
        "--condition", choices=("covid", "pneumonia", "abnormal"), help="what counts as positive"
    )
    validate.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="figures by this, or by sex, age or projection",
    )
    validate.add_argument(
        "--score-column",
        metavar="NAME",
        help="another program's probabilities, to score beside ours",
    )
    validate.add_argument(
        "--calibrate", metavar="NAME", help="also write this model, calibrated to these films"
    )
    validate.add_argument(
        "--sensitivity", type=float, default=0.9, metavar="SHARE", help="to aim for; by default 0.9"
    )
    validate.add_argument("--out", type=Path, required=True, metavar="DIR")

    serve = commands.add_parser("serve", help="open the page")
    serve.add_argument("--host", default="127.0.0.1", help="beyond loopback, a password is set")
    serve.add_argument("--port", type=int, help="by default the first free one from 7860")
    serve.add_argument("--share", action="store_true", help="make a link, with a password")
    serve.add_argument("--public", action="store_true", help="let everyone in without a password")
    serve.add_argument("--examples", type=Path, metavar="DIR", help="offer this folder's films")
    serve.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="DIR",
        help="offer this folder or Hub repo too",
    )
    serve.add_argument("--cases", type=Path, metavar="SHEET", help="teach with this sheet's films")
    serve.add_argument("--no-browser", action="store_true", help="do not open a browser window")

    export = commands.add_parser("export", help="write a model as ONNX")
    export.add_argument("--model", default=MODELS[0], metavar="NAME")
    export.add_argument(
        "--onnx", type=Path, required=True, metavar="FILE", help="must not exist yet"
    )

    commands.add_parser("fetch", help="download all that an offline machine needs")
    commands.add_parser("train", help="train, measure and publish models; see `train --help`")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    escape_what_cannot_be_printed()
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["train"]:
        return int(
            import_module(f"{training_package()}.__main__").main(argv[1:], "covid-cxr train")
        )
    options = _parser().parse_args(argv)
    try:
        return int(import_module(f"{__name__}.{options.command}").run(options))
    except BrokenPipeError:  # as in `covid-cxr predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    except (RefusedFilm, UnreadableFilm) as error:
        print(f"covid-cxr: {error}", file=sys.stderr)
        return 1
    except (UnusableWeights, UnusableRequest, DataError, OSError) as error:
        print(f"covid-cxr: {error}", file=sys.stderr)
        return 2
    except (MemoryError, RuntimeError, ImportError) as error:
        if not is_out_of_memory(error):
            raise
        print("covid-cxr: There is too little free memory. Close other programs.", file=sys.stderr)
        return 2
