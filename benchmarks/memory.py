"""Peak memory of `train fit`, from the audit to the card, as the set of films grows.

python -m benchmarks.memory CORPUS [--counts 8000 80000]
"""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2

from benchmarks.processes import peak_megabytes
from covid_eval.cases import Case, in_split
from covid_models.imaging.reader import read_film
from train.data.importers import read_cases

# A small network and a short run, so that what grows with the set is not hidden.
FIT = "train fit --model resnet18 --recipe two-question --set size=64 films=1600"


def make_set(folder: Path, cases: Sequence[Case], count: int) -> Path:
    """Class folders. Past the corpus's size, its films come again with other crops."""
    for number in range(count):
        again, case = number // len(cases), cases[number % len(cases)]
        (folder / case.label).mkdir(parents=True, exist_ok=True)
        crop = read_film(case.image).pixels[again:, again:]
        cv2.imwrite(str(folder / case.label / f"{number}.jpg"), crop)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[8000, 80_000])
    options = parser.parse_args()
    cases = in_split(read_cases(options.data), "train")
    for count in options.counts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["COVID_CXR_TRAIN_CACHE"] = str(Path(scratch, "cache"))
            data = make_set(Path(scratch, "films"), cases, count)
            peak = peak_megabytes(*FIT.split(), "--data", data, "--out", Path(scratch, "out"))
            print(f"| {count:,} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
