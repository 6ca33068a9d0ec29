"""Train the scout, then set its limits on the validation films."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from covid_eval.cases import Case, in_split, read_mask
from covid_eval.metrics import dice
from covid_models.errors import DataError
from covid_models.imaging.chest import lung_mask
from covid_models.imaging.detector import KINDS, scout_input
from covid_models.imaging.reader import read_film
from covid_models.networks.scout import Scout, ScoutOutput
from covid_models.runtime import inference
from covid_models.runtime.device import best_device
from covid_models.scout import load_detector
from covid_models.storage import store, tensors

from ..engine.checkpoint import CHECKPOINT
from ..engine.loop import Batch, Schedule, train
from ..engine.precision import low_precision
from ..publish.cards import licence_of
from ..recipes import Recipe
from .dataset import ScoutDataset, read_non_chests
from .probes import fit_probes

FILMS = 48_000
LEAST_FRONTAL = 0.85  # 999 in 1,000 validation chests pass 0.95
# The limit on the distance from the training chests lies a fifth beyond what 99.8% of validation
# chests reach. Closer in, it refuses infants and white-out lungs.
USUAL_SHARE, LEEWAY = 0.998, 1.2


def fit_scout(
    data: Sequence[Path],
    cases: Sequence[Case],
    out: Path,
    changes: Sequence[str],
    seed: int,
    leave_out: Sequence[str],
    start_from: Path | None,
) -> None:
    films = Recipe(films=FILMS).changed(changes).films
    non_chests = read_non_chests(data, "train")
    if unknown := set(leave_out) - set(non_chests):
        raise DataError(f"No kind {unknown.pop()!r} to leave out. Kinds: {', '.join(non_chests)}.")
    non_chests = {kind: paths for kind, paths in non_chests.items() if kind not in leave_out}
    dataset = ScoutDataset(in_split(cases, "train"), non_chests, seed)
    val = in_split(cases, "val")
    torch.manual_seed(seed)
    scout = Scout()
    schedule = Schedule(
        films, batch=32, rate=1e-3 if start_from else 2e-3, seed=seed, averaging=0.1
    )
    settings = asdict(schedule) | {"model": "scout", "leave_out": list(leave_out)}
    if start_from:
        own, earlier = scout.state_dict(), inference.stored_scout(start_from).state_dict()
        # The last layer starts afresh if the earlier scout knew fewer kinds of picture.
        scout.load_state_dict(own | {k: v for k, v in earlier.items() if v.shape == own[k].shape})
        settings["start_from"] = store.read_config(start_from)["sha256"]
    else:
        tensors.load_imagenet(scout)
    curve = train(
        scout,
        dataset,
        lambda batch: _loss(scout, batch),
        lambda: {"val_dice": _lung_dice(scout, [case for case in val if case.lungs])},
        schedule,
        out / CHECKPOINT,
        settings,
    )
    _fit_ood_distance(scout, dataset, schedule.films)
    config: dict[str, Any] = {
        "architecture": "scout",
        "kinds": KINDS,
        "licence": start_from and licence_of(start_from),
        "sha256": tensors.write_tensors(out, scout),
        "limits": {"frontal": LEAST_FRONTAL, "ood_distance": float("inf")},
        "training": settings | {"curve": curve},
    }
    store.write_config(out, config)
    detector = load_detector(out)
    distances = [detector.best_view(read_film(case.image))[1].ood_distance for case in val]
    limit = round(LEEWAY * float(np.quantile(distances, USUAL_SHARE)), 1)
    config["limits"] = {"frontal": LEAST_FRONTAL, "ood_distance": limit}
    store.write_config(out, config | {"probes": fit_probes(detector, data, cases, seed)})


def _fit_ood_distance(scout: Scout, dataset: ScoutDataset, films: int) -> None:
    """Measure on augmented chests, so that a new hospital's look is not strange."""
    drawn = (dataset[index] for index in range(min(films, 6000)))
    upright = [draw["film"] for draw in drawn if draw["pose"] == 0]
    looks = _forward(scout, upright).features.mean((2, 3)).double()
    variances, axes = torch.linalg.eigh(looks.T.cov())
    scout.usual_look.copy_(looks.mean(0))
    scout.whitening.copy_(axes / (variances + 0.01 * variances.mean()).sqrt())


def _loss(scout: Scout, batch: Batch) -> Tensor:
    with low_precision(batch["film"].device):
        seen = ScoutOutput(*(part.float() for part in scout(batch["film"])))
    truth, known = batch["masks"].float(), batch["known"]
    pixelwise = functional.binary_cross_entropy_with_logits(seen.masks, truth, reduction="none")
    found = seen.masks.sigmoid()
    overlap = (2 * (found * truth).sum((2, 3)) + 1) / ((found + truth).sum((2, 3)) + 1)
    per_mask = 3 * pixelwise.mean((2, 3)) + (1 - overlap) * (truth.sum((2, 3)) > 0)
    masks = (per_mask * known).sum(0) / known.sum(0).clamp_min(1)
    kind = functional.cross_entropy(seen.kind, batch["kind"], label_smoothing=0.01)
    pose = functional.cross_entropy(seen.pose, batch["pose"], reduction="none").mean()
    # The opaque share of the lungs is what a reader is told, so its error counts by itself.
    lungs = torch.where(known[:, 0, None, None] > 0, truth[:, 0], found[:, 0].detach())
    excess = ((found[:, 1] - truth[:, 1]) * lungs).sum((1, 2)) / lungs.sum((1, 2)).clamp_min(1)
    extent = (excess.abs() * known[:, 1]).sum() / known[:, 1].sum().clamp_min(1)
    return 2 * masks[0] + masks[1] + 2 * extent + 0.5 * (kind + pose)


@torch.no_grad()
def _forward(scout: Scout, inputs: list[np.ndarray]) -> ScoutOutput:
    films = torch.from_numpy(np.stack(inputs))
    batches = [scout(batch.to(best_device())) for batch in films.split(32)]
    return ScoutOutput(*(torch.cat(parts).cpu() for parts in zip(*batches, strict=True)))


def _lung_dice(scout: Scout, cases: Sequence[Case]) -> float:
    seen = _forward(scout, [scout_input(read_film(case.image).pixels) for case in cases])
    truths = [read_mask(case.lungs) > 0 for case in cases if case.lungs]
    pairs = zip(seen.masks[:, 0].numpy(), truths, strict=True)
    return float(np.mean([dice(lung_mask(logits, truth.shape), truth) for logits, truth in pairs]))
