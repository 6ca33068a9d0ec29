"""Every reader's figures on the same films, and whether one is really better than another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from covid_eval import metrics
from covid_eval.metrics import Figure
from covid_eval.validation.labels import Labelled
from covid_models import ensemble
from covid_models.errors import DataError
from covid_models.model import Model
from covid_models.prediction import Prediction

CONSENSUS, RADIOLOGIST = "consensus", "you"
# What can count as positive, and the labels that are.
CONDITIONS = {
    "covid": ("covid",),
    "pneumonia": ("covid", "pneumonia"),
    "abnormal": ("covid", "pneumonia", "other"),
}
CONDITION_NAMES = {"covid": "COVID-19", "pneumonia": "any pneumonia", "abnormal": "any abnormality"}
FIGURES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "auc": "AUC",
    "uncertain": "Uncertain",
}
HEADER_FACTS = ("sex", "age", "projection")
MOST_GROUPS = 12
ABOUT_EQUAL = 0.03

Figures = dict[str, Figure | None]


@dataclass(frozen=True)
class Reader:
    """A model, the consensus, another program or the radiologist. One entry a film."""

    title: str
    called: np.ndarray  # a class; empty where this reader gave none
    positive: np.ndarray
    score: np.ndarray | None = None  # the probability of the condition
    uncertain: np.ndarray | None = None


class Validation:
    def __init__(
        self,
        films: Sequence[Labelled],
        models: Sequence[Model],
        condition: str = "",
        program: str = "",
    ) -> None:
        """`program` is a column that holds another program's probabilities of the condition."""
        self.not_read = [film for film in films if film.item.status != "ok"]
        self.films = [film for film in films if film.item.status == "ok"]
        if not self.films:
            cause = f" {self.not_read[0].item.reason}" if self.not_read else ""
            raise DataError(f"There is no film that has a label and can be read.{cause}")
        self.models = models
        self.truth = np.array([film.label for film in self.films])
        self.patients = np.array([film.patient for film in self.films])
        present = (name for name, labels in CONDITIONS.items() if np.isin(self.truth, labels).any())
        self.condition = condition or next(present, "covid")
        self.sick = np.isin(self.truth, CONDITIONS[self.condition])
        # "Not COVID-19" says nothing of the other conditions.
        self.known = (self.truth != "non-covid") | (self.condition == "covid")
        self.predictions = {m.name: [film.item.readings[m] for film in self.films] for m in models}
        titles = {model.name: model.title for model in models} | {CONSENSUS: "Consensus"}
        if len(ensemble.voters(models)) > 1:
            each = (ensemble.consensus({m: f.item.readings[m] for m in models}) for f in self.films)
            self.predictions[CONSENSUS] = [agreed for agreed in each if agreed]
        self.readers = {
            name: self._model(titles[name], seen) for name, seen in self.predictions.items()
        }
        if program:
            scores = _probabilities([film.row.get(program, "") for film in self.films], program)
            self.readers[f"column {program}"] = Reader(
                program, np.full(len(scores), "?"), scores >= 0.5, scores
            )
        if (calls := np.array([film.item.blind_call for film in self.films])).astype(object).any():
            self.readers[RADIOLOGIST] = Reader(
                "You, blind", calls, np.isin(calls, CONDITIONS[self.condition])
            )

    def _model(self, title: str, seen: Sequence[Prediction]) -> Reader:
        called, labels = np.array([p.label for p in seen]), CONDITIONS[self.condition]
        score = np.array([sum(p.probabilities.get(name, 0) for name in labels) for p in seen])
        positive = np.isin(called, labels)
        if self.condition == "abnormal":
            score = np.array([p.abnormal or 0 for p in seen])
            positive |= score >= 0.5
        return Reader(title, called, positive, score, np.array([p.uncertain for p in seen]))

    def right(self, reader: Reader) -> tuple[np.ndarray, np.ndarray]:
        """Which calls are right, and on which films a class can be right at all."""
        coarse = (self.truth == "non-covid") | (reader.called == "non-covid")
        right = np.where(
            coarse,
            (reader.called == "covid") == (self.truth == "covid"),
            reader.called == self.truth,
        )
        return right, (self.truth != "other") & ~np.isin(reader.called, ("", "?"))

    def figures(self, reader: Reader, among: np.ndarray | None = None) -> Figures:
        among = (reader.called != "") & (True if among is None else among)
        known, (right, classed) = among & self.known, self.right(reader)
        sick, said = self.sick, reader.positive

        def share(hits: np.ndarray | None, where: np.ndarray) -> Figure | None:
            return None if hits is None else metrics.proportion(hits[where], self.patients[where])

        # With sick films alone, or none, a predictive value would say nothing of the reader.
        both = 0 < sick[known].sum() < known.sum()
        scored = both and reader.score is not None
        return {
            "accuracy": share(right, among & classed),
            "sensitivity": share(said, known & sick),
            "specificity": share(~said, known & ~sick),
            "ppv": share(sick, known & said) if both else None,
            "npv": share(~sick, known & ~said) if both else None,
            "auc": metrics.auc(np.asarray(reader.score)[known], sick[known], self.patients[known])
            if scored
            else None,
            "uncertain": share(reader.uncertain, among),
        }

    def differences(self) -> list[str]:
        """Each reader against the best, film by film, so that a film's own difficulty cancels."""
        scored = {r.title: self.right(r) for r in self.readers.values()}
        what = "class"
        if any(
            not where.any() for _, where in scored.values()
        ):  # then all are judged on the condition
            what = f"answer on {CONDITION_NAMES[self.condition]}"
            scored = {
                r.title: (r.positive == self.sick, self.known & (r.called != ""))
                for r in self.readers.values()
            }
        if not (scored := {title: pair for title, pair in scored.items() if pair[1].any()}):
            return []
        best = max(scored, key=lambda title: scored[title][0][scored[title][1]].mean())
        # The best was picked after the fact, so any pair could have been the one compared.
        level = 0.05 / max(1, len(list(combinations(scored, 2))))
        return [
            self._difference(best, other, scored, what, level) for other in scored if other != best
        ]

    def _difference(
        self,
        best: str,
        other: str,
        scored: Mapping[str, tuple[np.ndarray, np.ndarray]],
        what: str,
        level: float,
    ) -> str:
        from scipy.stats import binomtest

        both = scored[best][1] & scored[other][1]
        steps = scored[best][0][both].astype(int) - scored[other][0][both]
        if not (gain := metrics.mean(steps, self.patients[both])):
            return f"{best} and {other} have read no film in common."
        by_patient = np.bincount(np.unique(self.patients[both], return_inverse=True)[1], steps)
        wins, decided = int((by_patient > 0).sum()), int((by_patient != 0).sum())
        if decided and gain["low"] > 0 and binomtest(wins, decided).pvalue < level:
            verdict = f"{best} is better than {other}"
        elif max(-gain["low"], gain["high"], 3 / len(by_patient)) <= ABOUT_EQUAL:
            verdict = f"{best} and {other} are about equal"
        else:
            verdict = f"There are too few films to tell {best} from {other}"
        value, low, high = (100 * gain[key] for key in ("value", "low", "high"))
        return (
            f"{verdict}. {best} gives the right {what} on {value:z.1f} more films in 100 "
            f"({low:+z.1f} to {high:+z.1f})."
        )

    def groups(self, by: str) -> dict[str, np.ndarray]:
        """The films of each value of a column, or of one of HEADER_FACTS. Numbers go in thirds."""
        cells = [
            str(f.row[by] if by in f.row else getattr(f.item.study, by, "") or "")
            for f in self.films
        ]
        numbers = np.array([_number(cell) for cell in cells])
        if len({*cells}) > MOST_GROUPS / 2 and np.isfinite(numbers).sum() == sum(map(bool, cells)):
            edges = np.unique(np.nanquantile(numbers, [1 / 3, 2 / 3], method="lower"))
            bands = [
                numbers[np.isfinite(numbers) & (edges.searchsorted(numbers) == n)] for n in range(3)
            ]
            cells = [
                ""
                if np.isnan(n)
                else "{:g} to {:g}".format(*np.percentile(bands[edges.searchsorted(n)], [0, 100]))
                for n in numbers
            ]
        common = sorted(value for value, _ in Counter(cells).most_common(MOST_GROUPS))
        return {value or "(not stated)": np.array(cells) == value for value in common}


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").removesuffix("%"))
    except ValueError:
        return float("nan")


def _probabilities(cells: Sequence[str], column: str) -> np.ndarray:
    """From 0 to 1, or in per cent."""
    numbers = np.array([_number(cell) for cell in cells])
    if len(wrong := np.flatnonzero(~((numbers >= 0) & (numbers <= 100)))):
        raise DataError(
            f"The column {column!r} needs a probability for every film, and has "
            f"{cells[wrong[0]]!r}."
        )
    return numbers / (100 if numbers.max() > 1 or any("%" in cell for cell in cells) else 1)
