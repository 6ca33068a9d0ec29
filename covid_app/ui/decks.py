"""The films that a learner goes through: the teaching cases, or her own labelled ones, blind."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from covid_app.server.films import Entry
from covid_app.server.sessions import Session
from covid_app.server.state import AppState
from covid_app.ui.validate import Validating
from covid_models.imaging.geometry import Box
from covid_models.model import Model
from covid_models.prediction import Explanation


@dataclass(frozen=True)
class Card:
    """Before the reveal, only its name and `film` may reach the browser."""

    name: str
    film: Callable[[], dict[str, Any]]
    readings: Callable[[], dict[Model, Explanation]]
    truth: str
    notes: tuple[str, ...] = ()
    box: Box | None = None
    entry: Entry | None = None


def teaching_cases(state: AppState) -> dict[int, Card]:
    def film(number: int, name: str) -> dict[str, Any]:
        width = state.classroom.opened(number).width
        return {"id": f"case-{number}", "name": name, "stem": name, "width": width}

    return {
        number: Card(
            case.name,
            partial(film, number, case.name),
            partial(state.classroom.readings, number),
            case.label,
            (
                case.finding and f"Finding: {case.finding}",
                case.note,
                case.credit and f"Film: {case.credit}.",
            ),
            case.box,
        )
        for number, case in state.classroom.cases().items()
    }


def own_films(session: Session) -> dict[str, Card]:
    """In the order of their ids, which has nothing to do with their labels."""
    validating = session.tab_states.get(Validating)
    labelled = validating.labels.films if validating and validating.labels else []
    truths = {film.item: film.label for film in labelled}

    def readings(entry: Entry) -> dict[Model, Explanation]:
        chest = session.store.chest(entry.id)
        return {model: entry.explanation(model, chest) for model in list(entry.readings)}

    entries = sorted(
        (e for e in session.worklist.films() if e in truths), key=lambda entry: entry.id
    )
    return {
        entry.id: Card(
            f"Film {number}",
            partial(dict, id=entry.id, name=f"Film {number}", stem="film", width=entry.size[0]),
            partial(readings, entry),
            truths[entry],
            (entry.name,),
            entry=entry,
        )
        for number, entry in enumerate(entries, 1)
    }
