"""How a classifier is trained. `--set NAME=VALUE` changes any field."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from covid_models.errors import DataError

MAX_EPOCHS = 25
# These act after the training loop, so a finished run can be repeated with other values.
AFTER_TRAINING = ("covid_weight", "start_share")


@dataclass(frozen=True)
class Recipe:
    films: int = 17_000  # augmented films seen in all
    epochs: float = 0.0  # if above zero, it sets `films`
    batch: int = 16
    rate: float = 5e-4
    decay: float = 0.02
    averaging: float = 0.0  # the closing share of steps whose weights are averaged
    size: int = 224
    # Two ways to see more films in the same time.
    small_share: float = 0.0  # the opening share of the run, with films at 5/7 of the size
    early_share: float = 1.0  # the opening share of the run in which the first layers learn
    view: str = "crop"
    output: str = "two-question"
    pooling: str = "mean"
    smoothing: float = 0.0  # of the softmax's labels
    # What a source that holds only sick films counts towards "is there a pneumonia pattern?".
    one_sided_weight: float = 0.25
    balanced: bool = True  # draw classes about equally, and sources by the root of their size
    exposure: bool = True  # vary gamma, sharpness, noise and compression
    restyle: bool = False  # in place of that, imitate other detectors
    odd_looks: bool = False  # before that, other sources' looks and harsh local contrast
    marks: float = 0.0  # the share of films with arrows, letters and rings drawn on them
    twins: float = 0.0  # the share of films that are seen twice, the second time disturbed
    agreement: float = 1.0  # how hard twins are pulled towards the same features and answer
    blur: float = 0.0
    other_weight: float = 0.0  # what other disease counts as "not a pneumonia" and "not COVID-19"
    abnormal_weight: float = 1.0  # of the output for "abnormal"; at 0 the model has none
    last_block: bool = False  # also train the last block of a frozen trunk
    lesion_weight: float = 0.0  # how hard lesion marks pull on the heat map
    distinct: int = 12_000  # with a frozen trunk: how many augmented films go through it
    # With --start-from: the share of the starting weights in the result. The blend keeps what
    # the earlier model knew, and most of what the run has taught it.
    start_share: float = 0.0
    # How often a COVID-19 film counts against other pneumonia in calibration.
    covid_weight: float = 1.0

    def __post_init__(self) -> None:
        for name in ("films", "batch", "rate", "size", "distinct", "covid_weight"):
            if not getattr(self, name) > 0:
                raise DataError(f"{name} must be above zero.")
        if not 0 <= self.epochs < 10_000:
            raise DataError("epochs must be from 0 to 10,000.")
        for name in (
            "averaging",
            "small_share",
            "early_share",
            "smoothing",
            "marks",
            "twins",
            "start_share",
        ):
            if not 0 <= getattr(self, name) <= 1:
                raise DataError(f"{name} must be from 0 to 1.")

    def sized_for(self, train_films: int) -> "Recipe":
        """With no epochs given, a small set is not gone over more than MAX_EPOCHS times."""
        films = round(self.epochs * train_films) or min(self.films, MAX_EPOCHS * train_films)
        return replace(self, films=films)

    def changed(self, settings: Sequence[str]) -> "Recipe":
        recipe = self
        for setting in settings:
            name, _, text = setting.partition("=")
            if name not in (names := [field.name for field in fields(self)]):
                raise DataError(f"No setting is named {name!r}. Choose from: {', '.join(names)}.")
            kind = type(getattr(self, name))
            try:
                value = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
            except (KeyError, ValueError):
                raise DataError(f"{name} takes a {kind.__name__}, not {text!r}.") from None
            change: dict[str, Any] = {name: value}
            recipe = replace(recipe, **change)
        return recipe


_LESION_GUIDED = Recipe(
    restyle=True,
    lesion_weight=1.0,
    pooling="peak",
    one_sided_weight=0.5,
    averaging=0.25,
    small_share=0.75,
    early_share=0.2,
)
_HARDENED = replace(_LESION_GUIDED, odd_looks=True, one_sided_weight=0.25, covid_weight=2.0)
RECIPES = {
    "steady": replace(
        _HARDENED,
        marks=0.35,
        twins=0.25,
        agreement=0.3,
        blur=0.7,
        other_weight=1.0,
        start_share=0.5,
    ),
    "hardened": _HARDENED,
    "lesion-guided": _LESION_GUIDED,
    "small-set": Recipe(rate=1e-3, averaging=0.25),
    # For a model that is good already: gentle, short, and blended with what it started from.
    "fine-tune": Recipe(
        rate=5e-5, films=2000, early_share=0, averaging=0.5, marks=0.35, start_share=0.5
    ),
    "two-question": Recipe(),
    "softmax": Recipe(output="softmax", smoothing=0.2),
    "control": Recipe(output="softmax", view="blackout", size=128, films=10_000, rate=1e-3),
}
DEFAULT = "steady"
SMALL_SET = 2000  # films; a run on fewer is over before it has learnt to see through hard looks
TUNED = ("steady", "hardened", "lesion-guided")
# What the tuned recipes change for each network.
BY_NETWORK = {
    "dam-net": "films=96000 rate=4e-4 early_share=0.1",
    "mksc": "films=72000 rate=1e-3",
    "lw-covidnet": "films=72000 rate=2e-3 decay=0.05 early_share=1",
    "vgg16": "films=36000 batch=32 rate=1e-3 decay=0.1 size=160 pooling=mean lesion_weight=0.5 "
    "small_share=0 early_share=1",
}


# What `steady` changes on top of that.
STEADY_BY_NETWORK = {
    "vgg16": "last_block=true pooling=peak lesion_weight=1 batch=16 rate=2e-4 decay=0.05",
}


def default_for(films: int, continues: bool, resumes_format_1: bool) -> str:
    """A run that began under release 0.1.0 goes on with that release's default."""
    if films < SMALL_SET:
        return "fine-tune" if continues and not resumes_format_1 else "small-set"
    return "hardened" if resumes_format_1 else DEFAULT


def recipe_for(model: str, name: str, classes: int) -> Recipe:
    recipe = RECIPES[name]
    if name in TUNED:
        recipe = recipe.changed(BY_NETWORK.get(model, "").split())
    if name == "steady":
        recipe = recipe.changed(STEADY_BY_NETWORK.get(model, "").split())
    if model.startswith("timm/"):  # a transformer takes one size only, and a lower rate
        recipe = replace(recipe, small_share=0, early_share=1, rate=min(recipe.rate, 1e-4))
    if classes == 3:
        return recipe
    # Lesion marks say "sick", which is not the question that two classes ask.
    return replace(recipe, output="softmax", pooling="mean", lesion_weight=0.0, covid_weight=1.0)
