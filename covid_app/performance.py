"""What a model's recorded figures mean to a radiologist, in sentences."""

from typing import Any

from covid_eval.metrics import Figure
from covid_eval.tables import at

SEES_A_FINDING = 0.5  # the share of films with a finding that must look abnormal


def worth_of_a_call(figures: dict[str, Any], prevalence: float) -> str:
    """Bayes' rule. Specificity comes from unseen sites, with their sick patients."""
    if not 0 < prevalence < 1:
        return "Give a number between 0 and 100."
    if local := figures.get("local"):
        sensitivity, specificity = local["sensitivity"], local["specificity"]
        basis = "This rests on the films that the model was calibrated on."
    else:
        sensitivity = at(figures, "test.classes.covid.sensitivity")
        specificity = _at_unseen_sites(figures.get("external", {}))
        basis = (
            "False calls are counted at hospitals that the model never saw, in healthy and sick "
            "patients. Sensitivity comes from hospitals that it knows, so it may be lower at yours."
        )
    if not (sensitivity and specificity):
        return "This model has not been measured at a hospital that it never saw."

    def right(end: str) -> int:
        found = prevalence * sensitivity[end]
        return round(100 * found / (found + (1 - prevalence) * (1 - specificity[end]) or 1))

    return (
        f"About {right('value')} in 100 COVID-19 calls are right, and it may be anywhere from "
        f"{right('low')} to {right('high')}. The model misses "
        f"{100 * (1 - sensitivity['value']):.0f} of every 100 patients with COVID-19. {basis}"
    )


def _at_unseen_sites(external: dict[str, Any]) -> Figure | None:
    """All sites together, with a range that reaches down to the worst of them."""
    key = "covid_specificity_in_all"
    if not (pooled := external.get(key)):
        return None
    sites = [site[key] for site in external["sources"].values() if site.get(key)]
    return dict(pooled) | {"low": min(figure["low"] for figure in [pooled, *sites])}


def findings_missed(figures: dict[str, Any]) -> str:
    findings = {
        name: f for part in figures.values() for name, f in (part.get("findings") or {}).items()
    }
    missed = [
        name for name, figure in sorted(findings.items()) if figure["value"] <= SEES_A_FINDING
    ]
    if not missed:
        return ""
    return (
        f"“Abnormal” misses half or more of the films whose only finding is: {', '.join(missed)}."
    )


def strengths(figures: dict[str, Any]) -> str:
    """What a model is good and bad at."""
    test, external = figures.get("test", {}), figures.get("external", {})
    sentences = [
        ("It is firm on {} in 100 films", at(test, "coverage")),
        (", and is then right on {} in 100.", at(test, "confident_accuracy")),
        (" It finds {} in 100 cases of COVID-19.", at(test, "classes.covid.sensitivity")),
        (
            " At new hospitals it clears {} in 100 healthy films.",
            at(external, "classes.normal.sensitivity"),
        ),
        (
            " There it takes other disease for COVID-19 in {} of 100.",
            at(external, "other_called_covid"),
        ),
        (
            " Its heat map's peak lies in a lesion in {} of 100.",
            at(test, "pointing.all.true_class"),
        ),
    ]
    said = "".join(
        text.format(round(100 * figure["value"])) for text, figure in sentences if figure
    )
    return f"{said} {findings_missed(figures)}".strip() or "It has not been measured on test films."
