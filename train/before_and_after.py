"""Did fine-tuning help? The earlier model and the new one, on the same held-out films."""

from pathlib import Path

from covid_eval import tables
from covid_eval.summary import summarise
from covid_models import load
from covid_models.model import Model

from .data.cache import ChestCache
from .engine import distributed
from .scoring import score

FIGURES = (
    "Accuracy",
    "COVID-19 sensitivity",
    "COVID-19 specificity",
    "COVID-19 AUC",
    "Films not uncertain",
)


def compare(earlier: Path, model: Model, chests: ChestCache) -> None:
    split = "test" if any(case.split == "test" for case in chests.cases) else "val"
    held = chests.among([case for case in chests.cases if case.split == split])
    both = [summarise(score(each, held), each.classes) for each in (load(earlier), model)]
    if distributed.is_main_process():
        rows = [[name, *(tables.headline(figures, name) for figures in both)] for name in FIGURES]
        caveat = " The new model was calibrated on them, which flatters it." * (split == "val")
        text = (
            f"On the same {len(held.cases)} `{split}` "
            f"films.{caveat}\n\n{tables.table(['', 'before', 'after'], rows)}\n"
        )
        (model.folder / "before-and-after.md").write_text(text, encoding="utf-8")
        print(text)
