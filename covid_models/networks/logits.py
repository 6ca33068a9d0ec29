"""From a network's outputs (see outputs.py) to log odds of the classes."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from covid_models import outputs


def class_logits(values: Tensor, output: str) -> Tensor:
    logits: Tensor = outputs.class_logits(values, output, logsigmoid, torch.stack)
    return logits


def evidence(logits: Tensor) -> Tensor:
    """What Grad-CAM explains: each disease's log odds against the first class, and the first
    class's against all the rest. Unlike a raw logit, this ignores what the classes share."""
    diseases = logits[:, 1:] - logits[:, :1]
    return torch.cat([-diseases.logsumexp(1, keepdim=True), diseases], 1)
