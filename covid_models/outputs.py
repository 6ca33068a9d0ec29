"""What a network's outputs mean. The last is always the log odds of "abnormal".

"softmax" has one output a class before it. "two-question" has two: is there a pneumonia
pattern, and if so, is it COVID-19?
"""

from collections.abc import Callable
from typing import Any

import numpy as np

CLASSES = ("normal", "pneumonia", "covid")
CLASS_SETS = (CLASSES, ("non-covid", "covid"), ("normal", "covid"))
PATTERN = "pattern"  # either kind of pneumonia
OUTPUTS = ("two-question", "softmax")
POOLINGS = ("mean", "peak")


def output_count(output: str, classes: tuple[str, ...]) -> int:
    return 3 if output == "two-question" else len(classes) + 1


def log_sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -log_odds)


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits, -1, keepdims=True))


def class_logits(
    outputs: Any,
    output: str,
    log_sigmoid: Callable[[Any], Any] = log_sigmoid,
    stack: Callable[..., Any] = np.stack,
) -> Any:
    """(films, classes), whose softmax is the probabilities. For tensors, pass torch's functions."""
    if output == "softmax":
        return outputs[:, :-1]
    pattern, covid = outputs[:, 0], outputs[:, 1]
    return stack([0 * pattern, pattern + log_sigmoid(-covid), pattern + log_sigmoid(covid)], 1)
