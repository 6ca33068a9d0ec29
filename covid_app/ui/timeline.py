"""One patient's films over days."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

import gradio as gr
import pandas as pd

from covid_app import phrases
from covid_app.maps import chosen_map
from covid_app.server.films import Entry
from covid_app.server.reader import MAX_TIMELINE
from covid_app.server.sessions import Session
from covid_app.ui import parts
from covid_app.ui.components import viewer
from covid_app.ui.gallery import add_example, download_cases
from covid_app.ui.parts import text, words
from covid_app.ui.tab import Tab, Updates, Values
from covid_models import MODELS

CAUTION = (
    "Probability is not severity, and a change in projection or in depth of breath can look like "
    f"a change in disease. {phrases.EXTENT_LIMITS}"
)


@dataclass
class Days:
    """Each film keeps its place among the day boxes, so that no box changes under the hand."""

    slots: dict[str, int] = field(default_factory=dict)
    shown: dict[str, float | None] = field(default_factory=dict)  # the day last put in each box
    guessed: set[str] = field(default_factory=set)
    first: date | None = None  # day 0. It stays, once the visitor has typed a day
    typed: bool = False

    def place(self, films: Sequence[Entry]) -> None:
        self.slots = {film.id: self.slots[film.id] for film in films if film.id in self.slots}
        free = (n for n in range(MAX_TIMELINE + 10) if n not in self.slots.values())
        if not films:
            self.typed, self.first = False, None
        if (dates := [f.study.taken for f in films if f.study.taken]) and not (
            self.typed and self.first
        ):
            self.first = min(dates)
        # Films arrive in any order, so until a day is typed, each new one renews the guesses.
        renew = not self.typed and len(self.slots) < len(films)
        if renew:
            self.slots.clear()
        for film in films:
            if renew and film.id in self.guessed:
                film.day = None
            if film.study.taken and self.first and (film.day is None or not self.typed):
                film.day = (film.study.taken - self.first).days
        for film in sorted(films, key=lambda film: film.name):
            if film.day is None:
                film.day = max((f.day + 1 for f in films if f.day is not None), default=0)
                self.guessed.add(film.id)
        for film in sorted(films, key=lambda film: film.day or 0):
            if film.id not in self.slots:
                self.slots[film.id] = next(free)


class TimelineTab(Tab):
    title = "Timeline"

    def build(self) -> None:
        self.flag = words(elem_id="timeline-flag")
        detail = (
            f"Up to {MAX_TIMELINE} films, or a zip of them. DICOM dates set the order, and you "
            "can set each film's day."
        )
        self.viewer = viewer.Viewer("Drop one patient's films here, or click to choose", detail)
        with gr.Row(elem_classes="days"):
            self.ids, self.days = [], []
            for _ in range(MAX_TIMELINE):
                self.ids.append(self.control(gr.Textbox(visible=False), triggers=False))
                self.days.append(
                    self.control(gr.Number(visible=False, interactive=True, min_width=170, scale=0))
                )
        with gr.Row():
            self.model = self.control(
                gr.Radio(
                    parts.model_choices(self.state),
                    value=MODELS[0],
                    label="Model",
                    interactive=True,
                    scale=2,
                )
            )
            self.maps = parts.MapChoice(self)
        with gr.Row(visible=False) as self.plots:
            axes: dict[str, Any] = {"x": "Day", "sort": None, "height": 310, "buttons": []}
            self.severity = gr.LinePlot(y="Score", y_lim=[0, 18], label="Severity, of 18", **axes)
            self.shares = gr.LinePlot(
                y="Per cent", color="Figure", y_lim=[0, 100], label="Chances and extent", **axes
            )
        with gr.Row(elem_classes="bar"):
            self.example = gr.Button(
                "Show an example: five films of one patient", size="sm", scale=0, min_width=300
            )
            self.remove = gr.Dropdown(
                [],
                value=None,
                label="Remove a film",
                filterable=False,
                interactive=True,
                visible=False,
            )
            self.clear = parts.Confirm(
                self, "Clear", "Remove all films and their days", lambda s: s.clear(s.timeline)
            )
        words(text(CAUTION, kind="small"))
        self.action(self.example.click, self._add_example)
        self.action(self.remove.input, self._remove, [self.remove])

    def _remove(self, session: Session, film: str) -> None:
        if entry := session.timeline.entries.get(film):
            session.remove(session.timeline, entry)

    def _add_example(self, session: Session) -> None:
        cases = self.state.examples.longest_series()
        try:
            download_cases(cases)
        finally:
            for case in (case for case in cases if case.path.is_file()):
                add_example(self.state, session, case, session.timeline).day = case.day

    def show(self, session: Session, values: Values) -> Updates:
        (name,) = parts.offered(self.state, session, values[self.model]) or MODELS[:1]
        self.state.reader.want(session, session.timeline, [name])
        target, method, updates = self.maps.show(session, [name], values)
        films, days = session.timeline.films(), self.own(session, Days)
        updates |= self._days(films, days, values)
        films.sort(key=lambda f: (f.day, f.study.time_of_day or time(), f.name))
        model = next(iter(self.state.reader.ready(session, [name])), None)
        shown, points = [], []
        for number, film in enumerate(films, 1):
            chest, title = session.store.chest(film.id), f"Day {film.day:g}: {film.name}"
            if not model or model not in film.readings or not (film.severity and film.extent):
                shown.append(
                    viewer.panel(
                        viewer.film_of(film, chest),
                        title=title,
                        caption=parts.not_read(self.state, session, name),
                    )
                )
                continue
            seen = film.explanation(model, chest)
            title += f", severity {film.severity.total:.0f}"
            shown.append(
                viewer.panel(
                    viewer.film_of(film, chest),
                    chosen_map(model, seen, target, method),
                    seen,
                    title,
                )
            )
            # Films are evenly spaced, so that one from years before does not squeeze the rest.
            day = f"{film.day:g}" + "+" * sum(
                other.day == film.day for other in films[: number - 1]
            )
            figures = {
                "COVID-19": seen.probabilities["covid"],
                "Abnormal": seen.abnormal,
                "Extent of opacity": film.extent.both,
            }
            points += [
                (f"day {day}", film.severity.total, k, round(100 * v))
                for k, v in figures.items()
                if v is not None
            ]
        table = pd.DataFrame(points, columns=["Day", "Score", "Figure", "Per cent"])
        order = list(dict.fromkeys(table["Day"]))
        entries = list(session.timeline.entries.values())
        problems = [f"{e.name}: {e.reason}" for e in entries if e.status in ("refused", "error")]
        return (
            updates
            | self.clear.show(session, bool(entries))
            | {
                self.flag: text(*problems, *_warnings(films, days), kind="problem"),
                self.viewer: viewer.panels(shown),
                self.model: gr.update(choices=parts.model_choices(self.state, session), value=name),
                self.plots: gr.update(visible=len(order) > 1),
                self.severity: gr.update(value=table.drop_duplicates("Day"), sort=order),
                self.shares: gr.update(value=table, sort=order),
                self.example: gr.update(visible=not entries),
                self.remove: gr.update(
                    visible=bool(entries), choices=[(e.name, e.id) for e in entries]
                ),
            }
        )

    def _days(self, films: list[Entry], days: Days, values: Values) -> Updates:
        by_id = {film.id: film for film in films}
        boxes = {
            values[id_box]: values[day_box]
            for id_box, day_box in zip(self.ids, self.days, strict=True)
        }
        for film_id in boxes.keys() & by_id.keys():
            if isinstance(typed := boxes[film_id], int | float) and typed != days.shown.get(
                film_id
            ):
                by_id[film_id].day, days.typed = typed, True
                days.guessed.discard(film_id)
        days.place(films)
        updates: Updates = {box: gr.update(visible=False) for box in self.days}
        for film in films:
            if (slot := days.slots[film.id]) < MAX_TIMELINE:
                # A box that is empty for the moment is being typed in.
                days.shown[film.id] = None if boxes.get(film.id, 0) is None else film.day
                updates[self.ids[slot]] = film.id
                updates[self.days[slot]] = gr.update(
                    visible=True, label=f"Day of {film.name}", value=days.shown[film.id]
                )
        return updates


def _warnings(films: Sequence[Entry], days: Days) -> list[str]:
    warnings = []
    patients = Counter(film.study.patient for film in films if film.study.patient)
    if len(patients) > 1:
        others = [
            f.name for f in films if f.study.patient not in ("", patients.most_common(1)[0][0])
        ]
        warnings.append(f"The DICOM patient ids differ. Another patient's: {', '.join(others)}.")
    if len({film.study.projection for film in films} - {""}) > 1:
        warnings.append("The projections differ (AP and PA), which changes how the lungs look.")
    if len(films) > 1 and any(film.id in days.guessed for film in films):
        warnings.append(
            "Films without a DICOM date are placed a day apart, in name order. Set their days."
        )
    return warnings
