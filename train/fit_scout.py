"""Train the scout, then set its limits on the validation films."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from covid_models import passes, store
from covid_models.chest import KINDS, ChestFinder, lung_mask, scout_input
from covid_models.device import best_device
from covid_models.film import read_film
from covid_models.imagenet import load_imagenet
from covid_models.networks.scout import Scout, Sighting
from train.data import Case, DataError, in_split, read_mask
from train.loop import Batch, Schedule, low_precision, train
from train.metrics import dice
from train.scout_draws import ScoutDraws, read_strangers

LEAST_FRONTAL = 0.5
# The limit of strangeness lies a fifth beyond what 99.8% of validation chests reach. Closer in,
# it refuses infants and white-out lungs.
USUAL_SHARE, LEEWAY = 0.998, 1.2


def fit_scout(
    data: Sequence[Path],
    cases: Sequence[Case],
    out: Path,
    films: int,
    seed: int,
    leave_out: Sequence[str],
    start_from: Path | None,
) -> None:
    strangers = read_strangers(data, "train")
    if unknown := set(leave_out) - set(strangers):
        raise DataError(f"No kind {unknown.pop()!r} to leave out. Kinds: {', '.join(strangers)}.")
    strangers = {kind: paths for kind, paths in strangers.items() if kind not in leave_out}
    draws = ScoutDraws(in_split(cases, "train"), strangers, seed)
    val = in_split(cases, "val")
    torch.manual_seed(seed)
    scout = Scout()
    schedule = Schedule(
        films, batch=32, rate=1e-3 if start_from else 2e-3, seed=seed, averaging=0.1
    )
    settings = asdict(schedule) | {"model": "scout", "leave_out": list(leave_out)}
    if start_from:
        own, earlier = scout.state_dict(), passes.stored_scout(start_from).state_dict()
        # The last layer starts afresh if the earlier scout knew fewer kinds of picture.
        scout.load_state_dict(own | {k: v for k, v in earlier.items() if v.shape == own[k].shape})
        settings["start_from"] = store.read_config(start_from)["sha256"]
    else:
        load_imagenet(scout.trunk, scout.imagenet, scout.imagenet_prefix)
    curve = train(
        scout,
        draws,
        lambda batch: _loss(scout, batch),
        lambda: {"val_dice": _lung_dice(scout, [case for case in val if case.lungs])},
        schedule,
        out / "checkpoint.safetensors",
        settings,
    )
    _learn_usual_look(scout, draws, schedule.films)
    config = {
        "architecture": "scout",
        "kinds": KINDS,
        "sha256": store.write_tensors(out, scout),
        "limits": {"frontal": LEAST_FRONTAL, "strangeness": float("inf")},
        "training": settings | {"curve": curve},
    }
    store.write_config(out, config)
    finder = ChestFinder(out)
    distances = [finder.best_view(read_film(case.image))[1].strangeness for case in val]
    limit = round(LEEWAY * float(np.quantile(distances, USUAL_SHARE)), 1)
    store.write_config(out, config | {"limits": {"frontal": LEAST_FRONTAL, "strangeness": limit}})


def _learn_usual_look(scout: Scout, draws: ScoutDraws, films: int) -> None:
    """Measure on augmented chests, so that a new hospital's look is not strange."""
    drawn = (draws[index] for index in range(min(films, 6000)))
    upright = [draw["film"] for draw in drawn if draw["pose"] == 0]
    looks = _sight(scout, upright).look.double()
    variances, axes = torch.linalg.eigh(looks.T.cov())
    scout.usual_look.copy_(looks.mean(0))
    scout.whitening.copy_(axes / (variances + 0.01 * variances.mean()).sqrt())


def _loss(scout: Scout, batch: Batch) -> Tensor:
    with low_precision(batch["film"].device):
        seen = Sighting(*(part.float() for part in scout(batch["film"])))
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
def _sight(scout: Scout, inputs: list[np.ndarray]) -> Sighting:
    films = torch.from_numpy(np.stack(inputs))
    batches = [scout(batch.to(best_device())) for batch in films.split(32)]
    return Sighting(*(torch.cat(parts).cpu() for parts in zip(*batches, strict=True)))


def _lung_dice(scout: Scout, cases: Sequence[Case]) -> float:
    seen = _sight(scout, [scout_input(read_film(case.image).pixels) for case in cases])
    truths = [read_mask(case.lungs) > 0 for case in cases if case.lungs]
    pairs = zip(seen.masks[:, 0].numpy(), truths, strict=True)
    return float(np.mean([dice(lung_mask(logits, truth.shape), truth) for logits, truth in pairs]))
