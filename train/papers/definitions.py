"""The four papers' own recipes and protocols, with what each paper found."""

from dataclasses import dataclass, replace

from ..recipes import Recipe

# The whole film, drawn as it comes, with no change of exposure and a plain softmax alone.
PLAIN = Recipe(
    view="whole", output="softmax", exposure=False, balanced=False, decay=0.0, abnormal_weight=0.0
)


@dataclass(frozen=True)
class Arm:
    model: str
    accuracy: float | None = None  # as the paper reports it, in per cent
    settings: tuple[str, ...] = ()
    classes: int | None = None
    source: str = ""  # held out in place of the paper's usual part
    noise: float = 0.0  # on every film of the run, as a share of the film's own spread

    @property
    def same_task(self) -> bool:
        """Whether it is scored on the films and classes of the paper's main run."""
        return not (self.classes or self.source or self.noise)


@dataclass(frozen=True)
class Paper:
    recipe: Recipe
    classes: int
    films: dict[str, int]  # at most this many of each label
    arms: dict[str, Arm]
    difference: str  # between the paper's data and the corpus
    folds: int = 0
    holdout: float = 0.0


NO_SMOOTHING = ("smoothing=0",)
ATTENTIONS = {
    "no-attention": "resnet18",
    "se": "resnet18-se",
    "cbam": "resnet18-cbam",
    "eca": "resnet18-eca",
}
# The networks that release 0.1.0 built in place of these. Its runs resume with them.
IN_FORMAT_1 = {
    "lw-paper": "lw-covidnet",
    "lw-paper-standard": "lw-standard",
    "lw-paper-average": "lw-average",
    "lw-paper-max": "lw-max",
    "vgg16-paper": "vgg16",
}
PAPERS = {
    "dam-net": Paper(
        replace(PLAIN, view="whole-clahe", smoothing=0.2, batch=12, rate=1e-3, epochs=6),
        classes=3,
        films={"normal": 10_000, "pneumonia": 10_000, "covid": 10_000},
        holdout=0.2,
        arms={
            "main": Arm("dam-net", 97.22),
            "no-attention": Arm("densenet121", 94.05),
            "no-smoothing": Arm("dam-net", 95.64, NO_SMOOTHING),
            "neither": Arm("densenet121", 92.26, NO_SMOOTHING),
            "source-left-out": Arm("dam-net", 93.07, source="radiopaedia"),
        },
        difference="The paper has 17,342 COVIDx films, about three times as many, and trains "
        "until it stops improving. It leaves out Cohen's collection; we leave out Radiopaedia, "
        "which that collection draws on.",
    ),
    "mksc": Paper(
        replace(PLAIN, rate=1e-4, epochs=30),
        classes=2,
        films={"covid": 500, "normal": 250, "pneumonia": 250},
        folds=10,
        arms={
            "main": Arm("mksc", 98.17),
            **{name: Arm(model) for name, model in ATTENTIONS.items()},
            "noise": Arm("mksc", noise=0.6),
            **{f"{name}-noise": Arm(model, noise=0.6) for name, model in ATTENTIONS.items()},
        },
        difference="The paper splits by film; here copies and known patients stay in one fold. "
        "Its noise has a spread of 0.6 in no stated unit; ours is 0.6 of each film's own, on "
        "training and held-out films alike.",
    ),
    "lw-covidnet": Paper(
        replace(PLAIN, batch=32, rate=1e-3, epochs=12),
        classes=2,
        films={"covid": 2260, "normal": 2260},
        folds=5,
        arms={
            "main": Arm("lw-paper", 98.2),
            "standard-convolutions": Arm("lw-paper-standard", 95.24),
            "average-pooling": Arm("lw-paper-average", 96.2),
            "max-pooling": Arm("lw-paper-max", 93.5),
        },
        difference="The paper has 4,520 images, some of them CT, and trains for 200 epochs. "
        "A quarter of our films are COVID-19.",
    ),
    "vgg16": Paper(
        replace(PLAIN, batch=64, rate=1e-3, epochs=25, distinct=4000),
        classes=3,
        films={"covid": 224, "pneumonia": 700, "normal": 504},
        holdout=0.3,
        arms={
            "main": Arm("vgg16-paper", 92.53),
            "two-classes": Arm("vgg16-paper", 96.0, classes=2),
        },
        difference="The counts are the paper's; here they are distinct films.",
    ),
}
