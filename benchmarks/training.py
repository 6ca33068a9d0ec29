"""Films a second in our DAM-Net loop, beside a plain float32 loop on torchvision's DenseNet-121.

python -m benchmarks.training CORPUS [--steps 10]
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image
from torchvision.models import densenet121
from torchvision.transforms import v2

from covid_eval.cases import LABELS, Case, in_split
from covid_models.runtime.device import best_device
from train.data.cache import ChestCache
from train.data.dataset import FilmDataset
from train.data.importers import read_cases
from train.engine.loop import Schedule, train
from train.engine.losses import loss_of
from train.fit import Run
from train.recipes import DEFAULT, Recipe, recipe_for


def plain(cases: Sequence[Case], recipe: Recipe) -> float:
    device = best_device()
    network = densenet121(num_classes=len(LABELS)).to(device)
    optimiser = torch.optim.AdamW(network.parameters())
    steps = [v2.Resize((224, 224)), v2.RandomAffine(10, (0.1, 0.1)), v2.ToImage()]
    prepare = v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True)])
    start = time.perf_counter()
    for at in range(0, recipe.films, recipe.batch):
        batch = [cases[(at + n) % len(cases)] for n in range(recipe.batch)]
        films = torch.stack([prepare(Image.open(case.image).convert("RGB")) for case in batch])
        truth = torch.tensor([LABELS.index(case.label) for case in batch], device=device)
        loss = torch.nn.functional.cross_entropy(network(films.to(device)), truth)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        loss.item()
    return recipe.films / (time.perf_counter() - start)


def ours(chests: ChestCache, recipe: Recipe) -> float:
    with tempfile.TemporaryDirectory() as folder:
        config = Run("dam-net", Path(folder), recipe).config(chests.cases)
        network = config.build()
        start = time.perf_counter()
        train(
            network,
            FilmDataset(chests, recipe, config.preparation, seed=0),
            lambda batch: loss_of(network, config, recipe, batch),
            dict,
            Schedule(recipe.films, recipe.batch, recipe.rate),
            Path(folder, "checkpoint"),
            {},
        )
        return recipe.films / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=12)
    options = parser.parse_args()
    chests = ChestCache(in_split(read_cases(options.data), "train")[::20])
    recipe = recipe_for("dam-net", DEFAULT, 3)
    recipe = replace(recipe, films=options.steps * recipe.batch)
    plain(chests.cases, replace(recipe, films=recipe.batch))  # warms up the libraries
    rates = {
        "plain loop": plain(chests.cases, recipe),
        "ours, every layer at 224 px": ours(chests, replace(recipe, small_share=0, early_share=1)),
        "ours, with the default recipe's savings": ours(chests, recipe),
    }
    for name, rate in rates.items():
        print(f"| {name} | {rate:.1f} | {rate / rates['plain loop']:.1f} |")


if __name__ == "__main__":
    main()
