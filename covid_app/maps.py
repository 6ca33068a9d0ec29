"""Which map goes over a film, and the words that go with it, on the page and in the report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covid_app import phrases
from covid_models import ensemble
from covid_models.explain.overlay import FAINT
from covid_models.imaging.geometry import Box
from covid_models.model import Model
from covid_models.networks import Listing
from covid_models.prediction import GRAD_CAM, GUIDED, Explanation, Prediction

PREDICTED = "predicted"
AGREEMENT = "Where the models agree"
OWN = "Each network's own attention"


class Map(NamedTuple):
    heat: np.ndarray | None
    box: Box
    caption: str
    note: str = ""  # what such a map does and does not mean
    in_lungs: float | None = None


def own_methods(listing: Listing) -> list[str]:
    return [*listing.attention, *[GUIDED] * listing.guided]


def chosen_map(
    model: Model, seen: Explanation, target: str = PREDICTED, method: str = GRAD_CAM
) -> Map:
    """A model that lacks the method shows its Grad-CAM."""
    listing, own = model.config.listing, own_methods(model.config.listing)
    method = own[0] if own and method == OWN else method if method in own else GRAD_CAM
    if method in listing.attention:
        return Map(seen.smooth(method), seen.box, method, listing.attention[method])
    target = target if target in phrases.CLASS_NAMES else seen.label
    if target not in model.classes:
        return Map(None, seen.box, f"This model has no class “{phrases.CLASS_NAMES[target]}”")
    name, note = target, phrases.GRAD_CAM_NOTE
    if method == GUIDED:
        seen, name, note = model.guide(replace(seen, target=target)), GUIDED, phrases.GUIDED_NOTE
    evidence = "evidence" if seen.has_evidence(name) else "no evidence"
    caption = f"{method}: {evidence} for “{phrases.CLASS_NAMES[target]}”"
    return Map(seen.smooth(name), seen.box, caption, note, seen.share_in_lungs(name))


def agreement_map(readings: Mapping[Model, Explanation], agreed: Prediction, target: str) -> Map:
    target = target if target in agreed.probabilities else agreed.label
    heat = ensemble.agreement([readings[model] for model in ensemble.voters(readings)], target)
    shared = "Shared" if heat.max() >= FAINT else "No shared"
    caption = f"{shared} evidence for “{phrases.CLASS_NAMES[target]}”"
    return Map(heat, Box(), caption, phrases.AGREEMENT_NOTE)
