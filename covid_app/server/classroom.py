"""Teaching cases, each read once for everyone, and the class that a presenter leads."""

import secrets
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from covid_app.errors import UnusableRequest
from covid_app.examples import Example, Examples
from covid_app.server.films import PREVIEW_BELOW, jpeg
from covid_app.server.registry import ModelRegistry
from covid_models import RefusedFilm, UnreadableFilm, find_chest
from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import halved, shrink
from covid_models.imaging.reader import read_film
from covid_models.model import Model
from covid_models.prediction import Explanation

PICTURE_SIDE = 900  # enough for a phone, and quick for sixty of them


class Answer(NamedTuple):
    label: str
    confidence: str
    point: tuple[float, float] | None = None


@dataclass(eq=False)
class ReadCase:
    picture: bytes
    width: int
    chest: Chest | None  # None if the scout refuses it: a lecturer may want to show just that
    refusal: str
    readings: dict[Model, Explanation] | None = None


class Classroom:
    def __init__(self, examples: Examples, registry: ModelRegistry) -> None:
        self._examples, self._registry = examples, registry
        self._read: dict[int, ReadCase] = {}
        self._opening, self._reading = threading.Lock(), threading.Lock()
        self.presenter_key = secrets.token_urlsafe(18)  # a tunnel makes every guest look local
        self.link = ""  # that guests open
        self.case: int | None = None  # None while there is no class
        self.revealed: set[int] = set()
        self.answers: dict[int, dict[str, Answer]] = {}  # by case, and by a guest's session

    def cases(self) -> dict[int, Example]:
        return {number: case for number, case in self._examples.present().items() if case.label}

    def opened(self, number: int) -> ReadCase:
        with self._opening:
            if number not in self._read:
                self._read[number] = self._open(number)
        return self._read[number]

    def _open(self, number: int) -> ReadCase:
        try:
            film = read_film(self.cases()[number].path)
        except (KeyError, RefusedFilm, UnreadableFilm) as error:
            raise UnusableRequest(f"This case cannot be shown. {error}", 404) from None
        try:
            chest, refusal = find_chest(film), ""
        except RefusedFilm as error:
            chest, refusal = None, str(error)
        picture = shrink(
            halved(chest.upright if chest else film.pixels, PREVIEW_BELOW), PICTURE_SIDE
        )
        return ReadCase(
            jpeg(picture, 88), picture.shape[1], chest and chest.without_film(), refusal
        )

    def readings(self, number: int) -> dict[Model, Explanation]:
        case = self.opened(number)
        if case.readings is None:
            models, _ = self._registry.all_that_load()
            with self._reading:
                if case.readings is None:
                    case.readings = {m: m.explain(case.chest) for m in models} if case.chest else {}
        return case.readings

    def read_ahead(self) -> None:
        def read_all() -> None:
            for step in (self.opened, self.readings):
                for number in self.cases():
                    with suppress(UnusableRequest):
                        step(number)

        threading.Thread(target=read_all, daemon=True).start()

    def vote(self, guest: str, answer: Answer) -> None:
        """A guest's first answer stands, and none counts once the case is revealed."""
        if self.case is not None and self.case not in self.revealed:
            self.answers.setdefault(self.case, {}).setdefault(guest, answer)

    def tally(self, number: int) -> Counter[str]:
        return Counter(answer.label for answer in list(self.answers.get(number, {}).values()))

    def end(self) -> None:
        self.case, self.revealed, self.answers = None, set(), {}
