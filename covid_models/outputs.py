"""What a network's outputs mean. The last is always the log odds of "abnormal".

"softmax" has one output a class before it. "two-question" has two: is there a pneumonia
pattern, and if so, is it COVID-19?
"""

CLASSES = ("normal", "pneumonia", "covid")
CLASS_SETS = (CLASSES, ("non-covid", "covid"), ("normal", "covid"))
OUTPUTS = ("two-question", "softmax")
POOLINGS = ("mean", "peak")


def output_count(output: str, classes: tuple[str, ...]) -> int:
    return 3 if output == "two-question" else len(classes) + 1
