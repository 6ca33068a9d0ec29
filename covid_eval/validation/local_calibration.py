"""Moving a model's COVID-19 threshold to a site's own target, and what that costs.

The model becomes no better at telling films apart: it trades specificity for sensitivity.
"""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from covid_eval import metrics, tables
from covid_eval.cases import Case
from covid_eval.metrics import Figure
from covid_eval.scoring import Scored
from covid_eval.summary import summarise
from covid_eval.validation.analysis import Validation
from covid_models.config import Config
from covid_models.errors import DataError
from covid_models.model import Model
from covid_models.outputs import PATTERN, softmax
from covid_models.prediction import Prediction
from covid_models.storage import store

FOLDS = 5
LEAST_PATIENTS = 20  # with COVID-19, and without
TARGETS = (0.5, 0.99)


@dataclass(frozen=True)
class LocalCalibration:
    model: Model  # it runs on the network of the model that it came from
    before: dict[str, Figure | None]
    after: dict[str, Figure | None]  # each film judged by a threshold from other patients' films

    def table(self) -> list[list[str]]:
        rows = {"Before": self.before, "After, by cross-validation": self.after}
        cells = [[name, *map(tables.shown, figures.values())] for name, figures in rows.items()]
        return [["", "COVID-19 sensitivity", "Specificity"], *cells]

    def files(self) -> dict[str, bytes]:
        """An ordinary weights folder. It holds totals alone: no film, name or patient id."""
        head, *rows = self.table()
        card = (
            f"# {tables.as_text(self.model.name)}\n\n{self.model.config.listing.title} with its "
            "COVID-19 threshold calibrated locally. Its weights, and their licence, are those of "
            "the model that it came from. It is for research and teaching, and is not a medical "
            f"device.\n\n{tables.table(head, rows)}\n"
        )
        return {
            store.CONFIG: json.dumps(
                self.model.stored | {"format": store.FORMAT}, indent=1
            ).encode(),
            store.TENSORS: store.read_bytes(self.model.folder / store.TENSORS),
            store.CARD: card.encode(),
        }


def patients_needed(sensitivity: float) -> int:
    """So that the threshold rests on more than the one hardest film, in every fold too."""
    return max(LEAST_PATIENTS, math.ceil(round(2 / (1 - sensitivity), 6)))


def calibrate_locally(validation: Validation, model: Model, sensitivity: float) -> LocalCalibration:
    from sklearn.model_selection import StratifiedGroupKFold

    if not TARGETS[0] <= sensitivity <= TARGETS[1]:
        raise DataError(
            f"The sensitivity to aim for must be from {TARGETS[0]:.0%} to {TARGETS[1]:.0%}."
        )
    covid, patients = validation.truth == "covid", validation.patients
    have = len({*patients[covid]}), len({*patients[~covid]})
    if have[0] < (needed := patients_needed(sensitivity)) or have[1] < LEAST_PATIENTS:
        raise DataError(
            f"There are too few films. A sensitivity of {sensitivity:.0%} needs {needed} patients "
            f"with COVID-19 and {LEAST_PATIENTS} without, and there are {have[0]} and {have[1]}."
        )
    seen = validation.predictions[model.name]
    logs = np.log(np.clip([[*p.probabilities.values()] for p in seen], 1e-300, 1))
    margins = logs[:, -1] - logs[:, :-1].max(1)  # COVID-19 is called above zero
    shifts = np.zeros(len(seen))
    for fitted, held in StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(
        margins, covid, patients
    ):
        shifts[held] = _shift(margins[fitted][covid[fitted]], sensitivity)

    def rates(called: np.ndarray) -> dict[str, Figure | None]:
        return {
            "sensitivity": metrics.proportion(called[covid], patients[covid]),
            "specificity": metrics.proportion(~called[~covid], patients[~covid]),
        }

    def held_out(n: int) -> Scored:
        moved = softmax(logs[n] + shifts[n] * (np.arange(len(logs[n])) == len(logs[n]) - 1))
        probabilities = dict(zip(model.classes, moved.tolist(), strict=True))
        thresholds = _shifted(model.config, shifts[n]).thresholds
        after = Prediction.decide(probabilities, seen[n].abnormal, thresholds, (), seen[n].warnings)
        return Scored(Case(Path(), str(validation.truth[n]), "local", str(patients[n])), after)

    after = rates(margins + shifts > 0)
    figures = summarise([held_out(n) for n in range(len(seen))], model.classes) | after
    config = _shifted(model.config, _shift(margins[covid], sensitivity))
    stored = model.stored | asdict(config) | {"figures": {"local": figures}}
    name = f"{model.name.rpartition('/')[2].removesuffix('-local')}-local"
    return LocalCalibration(
        replace(model, name=name, config=config, stored=stored), rates(margins > 0), after
    )


def _shift(margins: np.ndarray, sensitivity: float) -> float:
    """A new patient's film lies above the kth lowest of n with the chance 1 - k / (n + 1)."""
    lowest = max(1, math.floor(round((len(margins) + 1) * (1 - sensitivity), 6)))
    return round(1e-3 - float(np.sort(margins)[lowest - 1]), 4)


def _shifted(config: Config, shift: float) -> Config:
    """What a firm call needs moves along, so that no call is firm which was not before."""
    favoured = ("covid", PATTERN) if shift > 0 else config.classes[:-1]
    firm = {
        name: float(expit(logit(needed) + abs(shift) * (name in favoured)))
        for name, needed in config.thresholds.items()
    }
    total = config.calibration.covid_shift + float(shift)
    return replace(config, calibration=replace(config.calibration, covid_shift=total, firm=firm))
