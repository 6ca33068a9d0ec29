"""Does the fast path give PyTorch's answers? The worst case over a corpus's test films.

python -m benchmarks.agreement CORPUS
"""

import argparse
import os
from pathlib import Path

import numpy as np
from tqdm import tqdm

from covid_eval.cases import in_split
from covid_models import MODELS, load
from covid_models.imaging.reader import read_film
from covid_models.scout import load_detector
from covid_models.storage import store
from train.chest_detector.evaluate import chest_or_none
from train.data.importers import read_cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    cases = in_split(read_cases(parser.parse_args().data), "test")
    finders, models = [], []
    for runtime in ("", "torch"):
        os.environ["COVID_CXR_RUNTIME"] = runtime
        finders.append(load_detector(store.SCOUT))
        models.append([load(name) for name in MODELS])
    gaps, likenesses, disputed = np.zeros(len(MODELS)), np.ones(len(MODELS)), 0
    for case in tqdm(cases, unit="film", mininterval=5):
        pixels = read_film(case.image).pixels
        ours, theirs = (chest_or_none(detector, pixels) for detector in finders)
        if not (ours and theirs):
            disputed += ours is not theirs
            continue
        for n, (quick, plain) in enumerate(zip(*models, strict=True)):
            fast, slow = quick.explain(ours), plain.explain(theirs)
            changes = (abs(p - slow.probabilities[name]) for name, p in fast.probabilities.items())
            gaps[n] = max(gaps[n], abs(fast.abnormal - slow.abnormal), *changes)
            if slow.has_evidence():
                maps = fast.map(slow.label).ravel(), slow.heatmap.ravel()
                likenesses[n] = np.minimum(likenesses[n], np.corrcoef(maps)[0, 1])
    print(f"{len(cases)} films, of which {disputed} are refused by one side alone")
    print(
        "| model | largest change in a probability | lowest heat-map correlation |\n|---|---|---|"
    )
    for model, gap, likeness in zip(models[0], gaps, likenesses, strict=True):
        print(f"| {model.title} | {gap:.6f} | {likeness:.6f} |")


if __name__ == "__main__":
    main()
