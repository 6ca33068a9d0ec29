"""What the page, the command and the report say, so that all three say the same."""

from collections.abc import Mapping, Sequence

from covid_models import ensemble, extent, severity
from covid_models.imaging.chest import Chest
from covid_models.model import Model
from covid_models.prediction import Doubt, Prediction

CLASS_NAMES = {
    "normal": "No pneumonia pattern",
    "pneumonia": "Other pneumonia",
    "covid": "COVID-19",
    "non-covid": "Not COVID-19",
}
# The headlines of uncertain readings that can still say something.
DOUBTS = {
    Doubt.FILM_QUALITY: "Uncertain: the film is spoilt",
    Doubt.OTHER_DISEASE: "Abnormal, not typical of pneumonia",
    Doubt.KIND_OF_PNEUMONIA: "Pneumonia pattern; the kind is uncertain",
}
LABEL_NAMES = {
    "normal": "Normal",
    "pneumonia": "Other pneumonia",
    "covid": "COVID-19",
    "other": "Other disease",
    "non-covid": "Not COVID-19",
}
TITLE = "Chest X-ray reader"
NOT_FOR_DIAGNOSIS = "For research and teaching. Not for diagnosis."
LIMITS = (
    "A normal film does not rule out infection.",
    "COVID-19 in children is untested.",
    "The models learnt from public collections, and can do worse at a new hospital.",
)
EXTENT_LIMITS = (
    "Extent and severity were learnt from COVID-19 in adults. In other pneumonia, extent is "
    "checked only "
    "against rough boxes. In children, effusion, collapse and tumours both are untested."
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


def headline(prediction: Prediction) -> str:
    name = CLASS_NAMES[prediction.label]
    if prediction.doubt is None:
        return name
    return DOUBTS.get(prediction.doubt, f"Uncertain, leaning to: {name}")


def statements(prediction: Prediction) -> list[str]:
    """Why it is uncertain, how likely the lungs are abnormal, and what the pattern favours."""
    lines = list(why_uncertain(prediction))
    if prediction.abnormal is not None:
        lines.append(f"Chance that the lungs are abnormal: {percent(prediction.abnormal)}.")
    if (covid := prediction.covid_given_pneumonia) is not None and prediction.label != "normal":
        lines.append(f"If it is pneumonia, chance of COVID-19 over other kinds: {percent(covid)}.")
    return lines


def call(prediction: Prediction) -> str:
    """Short enough for a table's cell."""
    return CLASS_NAMES[prediction.label] + " (uncertain)" * prediction.uncertain


def tone(prediction: Prediction) -> str:
    return (
        "unsure"
        if prediction.uncertain
        else "clear"
        if prediction.label in ("normal", "non-covid")
        else "found"
    )


def why_uncertain(prediction: Prediction) -> list[str]:
    return {
        None: [],
        Doubt.FILM_QUALITY: prediction.warnings,
        Doubt.OTHER_DISEASE: ["Another disease, such as tuberculosis or an effusion, is possible."],
        Doubt.KIND_OF_PNEUMONIA: ["Neither kind of pneumonia is likely enough for a firm call."],
        Doubt.LOW_CONFIDENCE: ["No class is likely enough for a firm call."],
        Doubt.DISAGREEMENT: ["No majority of the models makes this call."],
    }[prediction.doubt]


def burden(chest: Chest) -> list[str]:
    opaque, score = extent(chest), severity(chest)
    right, left = (
        ", ".join(f"{zone:.1f}" for zone in lung) for lung in (score.zones[:3], score.zones[3:])
    )
    return [
        f"Extent of opacity: right lung {opaque.right:.0%}, left lung {opaque.left:.0%}.",
        f"Severity: {score.total:.1f} of 18, in the style of Brixia. From the top down, right "
        f"{right}; left {left}.",
    ]


def about_model(model: Model) -> list[str]:
    local = model.stored.get("figures", {}).get("local")
    return [f"{model.title} is calibrated locally, on {local['films']:,} films."] if local else []


def about_consensus(readings: Mapping[Model, Prediction]) -> str:
    if ensemble.fitted_ensemble(ensemble.voters(readings)):
        return (
            "The consensus weighs each model by how well it did on validation films: it is not "
            "a vote."
        )
    return (
        "The consensus averages these models, which have not been calibrated together: it is "
        "not a vote."
    )


def disagree(labels: Sequence[str]) -> bool:
    """ "non-covid" agrees with all but "covid"."""
    called = set(labels)
    return len(called - {"non-covid"}) > 1 or {"covid", "non-covid"} <= called


def agreement(labels: Mapping[str, str]) -> str:
    """Of the models, given by title. Empty for a single one."""
    if not disagree(list(labels.values())):
        return f"All {len(labels)} models lean the same way." * (len(labels) > 1)
    camps = [
        f"{name}: {', '.join(title for title in labels if labels[title] == label)}."
        for label, name in CLASS_NAMES.items()
        if label in labels.values()
    ]
    return " ".join(["The models disagree.", *camps])


def table(readings: Mapping[Model, Prediction], agreed: Prediction | None) -> list[list[str]]:
    """A header, then each model's figures and those of their consensus."""
    named = {model.title: seen for model, seen in readings.items()} | (
        {"Consensus": agreed} if agreed else {}
    )
    classes = [name for name in CLASS_NAMES if any(name in model.classes for model in readings)]
    rows = [
        [
            title,
            *(percent(seen.probabilities.get(name)) for name in classes),
            percent(seen.abnormal),
        ]
        for title, seen in named.items()
    ]
    return [["Model", *(CLASS_NAMES[name] for name in classes), "Abnormal"], *rows]
