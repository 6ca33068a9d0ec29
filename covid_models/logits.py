"""From a network's outputs (see outputs.py) to log odds of the classes."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


def class_logits(outputs: Tensor, output: str) -> Tensor:
    """(films, classes), whose softmax is the probabilities."""
    if output == "softmax":
        return outputs[:, :-1]
    pattern, covid = outputs[:, 0], outputs[:, 1]
    sick = [pattern + logsigmoid(-covid), pattern + logsigmoid(covid)]
    return torch.stack([torch.zeros_like(pattern), *sick], 1)


def evidence(logits: Tensor) -> Tensor:
    """What Grad-CAM explains: each disease's log odds against the first class, and the first
    class's against all the rest. Unlike a raw logit, this ignores what the classes share."""
    diseases = logits[:, 1:] - logits[:, :1]
    return torch.cat([-diseases.logsumexp(1, keepdim=True), diseases], 1)
