"""What a classifier is asked to get right."""

import torch
from torch import Tensor
from torch.nn.functional import (
    adaptive_avg_pool2d,
    binary_cross_entropy_with_logits,
    cross_entropy,
    smooth_l1_loss,
)

from covid_eval.cases import LABELS
from covid_models.config import Config
from covid_models.explain import gradcam
from covid_models.networks.base import NEUTRAL_ODDS, Network
from covid_models.networks.logits import class_logits, evidence

from ..recipes import Recipe
from .distributed import sum_over_processes, world_size
from .loop import Batch
from .precision import low_precision

NORMAL, PNEUMONIA, COVID, OTHER, NON_COVID = range(len(LABELS))
SOFTEN = 2  # the temperature of distillation (Hinton et al., 2015)


def loss_of(
    network: Network, config: Config, recipe: Recipe, batch: Batch, teacher: Network | None = None
) -> Tensor:
    label, paired = batch["label"], batch["paired"]
    films = torch.cat([batch["film"], batch["twin"][paired]])
    if network.frozen_layers:  # the dataset has taken the films through those layers already
        features = network.trunk[network.frozen_layers :](films.float()).requires_grad_()
    else:
        network.trunk[: network.early_layers].requires_grad_(bool(batch["early"][0]))
        with low_precision(label.device, on_cpu=not network.depthwise):
            features = network.forward_features(films).float()
    outputs, twin_outputs = network.forward_head(features).tensor_split([len(label)])
    logits = class_logits(outputs, recipe.output)
    weight = torch.where(batch["two_sided"], 1.0, recipe.one_sided_weight)
    counted = weight if recipe.other_weight else batch["two_sided"]
    counted = recipe.abnormal_weight * counted * (label != NON_COVID)
    loss = _binary(outputs[:, -1], label != NORMAL, counted)
    if recipe.output == "softmax":
        loss += _softmax(logits, label, config.classes, recipe.smoothing)
    else:
        sick, other = (label == COVID) | (label == PNEUMONIA), recipe.other_weight
        loss += _binary(
            outputs[:, 0], sick, weight * ((label != OTHER) + other * batch["unlike_pneumonia"])
        )
        loss += _binary(outputs[:, 1], label == COVID, sick + other / 2 * (label == OTHER))
    # All that is known of an `other` film's class is that it is not COVID-19.
    covid_odds = logits[:, -1] - logits[:, :-1].logsumexp(1)
    loss += _binary(covid_odds, label == COVID, label == OTHER)
    if recipe.lesion_weight or teacher:
        votes = _sick_votes(outputs, features, recipe.output, learn=True)[: len(label)]
    if recipe.lesion_weight:
        loss += recipe.lesion_weight * _lesions(votes, batch)
    if teacher:
        loss += _imitation(outputs, votes, teacher, batch["film"], recipe.output)
    if len(twin_outputs):
        own, twins = features.tensor_split([len(label)])
        loss += recipe.agreement * _disagreement(own[paired], twins, outputs[paired], twin_outputs)
    return loss


def _disagreement(features: Tensor, twins: Tensor, outputs: Tensor, twin_outputs: Tensor) -> Tensor:
    """Features give a signal at every place and channel, where outputs give only three."""
    # Measured against the features' own spread, so that shrinking them all gains nothing.
    both = torch.cat([features, twins])
    count = world_size() * both[:, 0].numel()
    centred = both - sum_over_processes(both.sum((0, 2, 3), keepdim=True)) / count
    spread = sum_over_processes(centred.square().sum((0, 2, 3))).mean() / (count - 1)
    answers = smooth_l1_loss(outputs, twin_outputs, beta=0.2)
    return (features - twins).square().mean() / spread + answers


def _sick_votes(outputs: Tensor, features: Tensor, output: str, learn: bool = False) -> Tensor:
    return gradcam.votes(-evidence(class_logits(outputs, output))[:, 0], features, learn)


def _imitation(
    outputs: Tensor, votes: Tensor, teacher: Network, films: Tensor, output: str
) -> Tensor:
    """A teacher's answers and heat map label every film and place, where marks label few."""
    with torch.no_grad(), low_precision(films.device, on_cpu=not teacher.depthwise):
        features = teacher.forward_features(films).float()
    answers = teacher.forward_head(features.requires_grad_())
    shown = _sick_votes(answers, features, output).detach()
    shown = (adaptive_avg_pool2d(shown, votes.shape[1]) + NEUTRAL_ODDS).sigmoid()
    softened = binary_cross_entropy_with_logits(
        outputs / SOFTEN, (answers.detach() / SOFTEN).sigmoid()
    )
    each_place = binary_cross_entropy_with_logits(votes + NEUTRAL_ODDS, shown)
    return outputs.shape[1] * SOFTEN**2 * softened + 2 * each_place


def _binary(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, truth.float(), weight.float())


def _softmax(logits: Tensor, label: Tensor, classes: tuple[str, ...], smoothing: float) -> Tensor:
    truth = label.clamp_max(COVID) if len(classes) == 3 else (label == COVID).long()
    each = cross_entropy(logits, truth, label_smoothing=smoothing, reduction="none")
    return (each * (label != OTHER)).mean()


def _lesions(votes: Tensor, batch: Batch) -> Tensor:
    """Lesions vote for disease, clear lung against it, and the rest of the film not at all.

    The clear parts of a COVID-19 film come from the same hospital as its lesions, so no
    hospital's look can satisfy this.
    """
    lungs, filled = (adaptive_avg_pool2d(batch[m], votes.shape[1]) for m in ("lungs", "lesions"))
    lungs, lesions = (2 * lungs).clamp_max(1), (1.3 * filled).clamp_max(1)
    neutral = torch.tensor(NEUTRAL_ODDS).sigmoid()
    truth = lesions + (1 - lesions) * (1 - lungs) * neutral
    known = batch["marked"][:, None, None] | (lungs == 0)
    each_place = _binary(votes + NEUTRAL_ODDS, truth, known * (1 + lungs))
    # And of all places, the hottest should be one that a lesion fills.
    fullest = filled.amax((1, 2))
    hit = (votes.flatten(1).softmax(1) * filled.flatten(1)).sum(1) / fullest.clamp_min(1e-3)
    return each_place - 0.25 * ((hit + 1e-3).log() * (fullest > 0)).mean()
