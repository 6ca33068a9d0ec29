"""What a network's outputs mean. The last is always the log odds of "abnormal".

"softmax" has one output a class before it. "two-question" has two: is there a pneumonia
pattern, and if so, is it COVID-19?
"""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

CLASSES = ("normal", "pneumonia", "covid")
CLASS_SETS = (CLASSES, ("non-covid", "covid"), ("normal", "covid"))
OUTPUTS = ("two-question", "softmax")


def output_count(output: str, classes: tuple[str, ...]) -> int:
    return 3 if output == "two-question" else len(classes) + 1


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
