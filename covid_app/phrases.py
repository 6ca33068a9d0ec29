"""What the page, the command and the report say, so that all three say the same."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covid_models.prediction import Prediction

CLASS_NAMES = {
    "normal": "No pneumonia pattern",
    "pneumonia": "Other pneumonia",
    "covid": "COVID-19",
    "non-covid": "Not COVID-19",
}
# The headlines of uncertain readings that can still say something.
DOUBTS = {
    "film-quality": "Uncertain: the film is spoilt",
    "other-disease": "Abnormal, not typical of pneumonia",
    "kind-of-pneumonia": "Pneumonia pattern; the kind is uncertain",
}
MAX_IMPRESSION = 1500  # characters of the reader's own that fit on a report
NOT_FOR_DIAGNOSIS = "For research and teaching. Not for diagnosis."
LIMITS = (
    "A normal film does not rule out infection.",
    "COVID-19 in children is untested.",
    "The models learnt from public collections, and can do worse at a new hospital.",
)
EXTENT_LIMITS = (
    "Extent was learnt from COVID-19 outlines in adults. In other pneumonia it is checked only "
    "against rough boxes. In children, effusion, collapse and tumours it is untested."
)
GRAD_CAM_NOTE = "Where the network found evidence for this class. It is not a lesion's outline."
GUIDED_NOTE = (
    "Grad-CAM sharpened by the edges that excite the network. "
    "The fine detail follows the film's own edges, and is not extra evidence."
)
AGREEMENT_NOTE = (
    "The Grad-CAM heat that more than half of the models reach. "
    "They learnt from the same films, so they can be wrong together."
)


def percent(probability: float | None) -> str:
    """Never 0% or 100%: no test set could support either."""
    if probability is None:
        return ""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def headline(prediction: "Prediction") -> str:
    name = CLASS_NAMES[prediction.label]
    if prediction.doubt is None:
        return name
    return DOUBTS.get(prediction.doubt, f"Uncertain, leaning to: {name}")


def statements(prediction: "Prediction") -> list[str]:
    """Why it is uncertain, how likely the lungs are abnormal, and what the pattern favours."""
    lines = list(prediction.warnings)
    if prediction.doubt == "disagreement":
        lines.append("No majority of the models makes this call.")
    if prediction.abnormal is not None:
        lines.append(f"Chance that the lungs are abnormal: {percent(prediction.abnormal)}.")
    if prediction.doubt == "other-disease":
        lines.append("Another disease, such as tuberculosis or an effusion, is possible.")
    if (covid := prediction.covid_given_pneumonia) is not None and prediction.label != "normal":
        lines.append(f"If it is pneumonia, chance of COVID-19 over other kinds: {percent(covid)}.")
    return lines


def disagreement(labels: dict[str, str]) -> str:
    """Empty when the models, given by title, agree. "non-covid" agrees with all but "covid"."""
    called = set(labels.values())
    if len(called - {"non-covid"}) < 2 and not {"covid", "non-covid"} <= called:
        return ""
    camps = [
        f"{name}: {', '.join(title for title in labels if labels[title] == label)}."
        for label, name in CLASS_NAMES.items()
        if label in called
    ]
    return " ".join(["The models disagree.", *camps])
