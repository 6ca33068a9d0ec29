"""Read first, then see the truth and the models: alone, or as a class that a presenter leads."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gradio as gr
import numpy as np
import segno

from covid_app import phrases
from covid_app.errors import UnusableRequest
from covid_app.maps import chosen_map
from covid_app.server.classroom import Answer
from covid_app.server.sessions import Session
from covid_app.ui import decks
from covid_app.ui.components import viewer
from covid_app.ui.decks import Card
from covid_app.ui.gallery import download_cases
from covid_app.ui.parts import text, words
from covid_app.ui.tab import Tab, Updates, Values
from covid_eval.csv_io import table_bytes
from covid_models import ensemble
from covid_models.prediction import Doubt, Prediction

DECKS = ("Teaching cases", "My films from Validate")
DIAGNOSES = [
    (phrases.LABEL_NAMES[name], name) for name in ("normal", "pneumonia", "covid", "other")
]
CONFIDENCES = ("Guessing", "Fairly sure", "Sure")
BOX, POINT = "#4ade80", "#38bdf8"


@dataclass
class Learning:
    presents: bool = False
    own_films: bool = False
    card: Any = None  # its key in the deck
    asked: Any = None  # the card that the form was last emptied for
    point: tuple[float, float] | None = None
    answers: dict[Any, Answer] = field(default_factory=dict)
    calls: dict[Any, dict[str, str]] = field(default_factory=dict)  # the models', once revealed


def _button(label: str, min_width: int = 120, **options: Any) -> gr.Button:
    return gr.Button(label, size="sm", scale=0, min_width=min_width, visible=False, **options)


def _call(seen: Prediction) -> str:
    return "other" if seen.doubt is Doubt.OTHER_DISEASE else seen.label


def _is_right(call: str, truth: str) -> bool:
    return call == truth or ("non-covid" in (call, truth) and "covid" not in (call, truth))


class TeachTab(Tab):
    title = "Teach"

    def build(self) -> None:
        with gr.Row(elem_classes="bar"):
            self.heading = words(elem_id="case")
            self.previous, self.next = (
                _button("Previous case"),
                _button("Next case", elem_id="next-case"),
            )
        with gr.Row(elem_classes="columns"):
            with gr.Column(scale=3, min_width=320):
                self.film = viewer.Viewer(points=True, elem_classes=["viewer", "blind"])
            with gr.Column(scale=2, min_width=300):
                with gr.Column(visible=False) as self.form:
                    self.diagnosis = self.control(
                        gr.Radio(DIAGNOSES, label="Your diagnosis", interactive=True), False
                    )
                    self.confidence = self.control(
                        gr.Radio(
                            CONFIDENCES,
                            value=CONFIDENCES[1],
                            label="How sure are you?",
                            interactive=True,
                        ),
                        False,
                    )
                    words(text("You may tap the film where you see the finding.", kind="small"))
                    self.answer = gr.Button("Answer", variant="primary")
                self.truth = words(elem_id="truth")
                self.tally = gr.Label(
                    label="The class", show_heading=False, visible=False, elem_id="tally"
                )
                with gr.Row():
                    self.reveal, self.lead = (
                        _button("Reveal to the class", variant="primary", min_width=170),
                        _button("", elem_id="lead"),
                    )
                self.invitation = words(elem_id="join")
        self.models = viewer.Viewer(points=True)
        self.score = gr.Dataframe(
            label="Score",
            interactive=False,
            buttons=[],
            visible=False,
            elem_id="score",
            elem_classes="compact",
        )
        with gr.Row(elem_classes="bar"):
            self.deck = self.control(
                gr.Radio(DECKS, value=DECKS[0], label="Films", interactive=True, visible=False)
            )
            self.save, self.fetch = (
                _button("Save my score"),
                _button("Download the teaching cases", min_width=240),
            )
        self.link = words()
        for button, step in ((self.previous, -1), (self.next, 1)):
            self.action(button.click, lambda session, step=step: self._step(session, step))
        self.action(self.answer.click, self._answer, [self.diagnosis, self.confidence])
        self.action(self.film.point, self._point, with_event=True)
        self.action(self.reveal.click, self._reveal)
        self.action(self.lead.click, self._start_or_end)
        self.action(self.save.click, self._save)
        self.action(self.fetch.click, self._fetch)

    def open_link(self, session: Session, query: Mapping[str, str]) -> None:
        own, room = self.own(session, Learning), self.state.classroom
        if secrets.compare_digest(query.get("presenter", "").encode(), room.presenter_key.encode()):
            own.presents, session.tab = True, self.name
            room.read_ahead()
        if "class" in query or "case" in query:
            names = {card.name: key for key, card in decks.teaching_cases(self.state).items()}
            own.card, own.own_films, session.tab = (
                names.get(f"Case {query.get('case')}", own.card),
                False,
                self.name,
            )

    def _place(self, session: Session) -> tuple[Learning, dict[Any, Card], bool]:
        """Where the learner is. During a class, that is where the class is."""
        own, room = self.own(session, Learning), self.state.classroom
        cards: dict[Any, Card] = decks.own_films(session) if own.own_films else {}
        in_class = room.case is not None and not cards
        cards = cards or decks.teaching_cases(self.state)
        key = room.case if in_class else own.card if own.card in cards else next(iter(cards), None)
        if key != own.card:
            own.card, own.point = key, None
        return own, cards, in_class

    def _tell_the_class(self, presenter_only: bool = False) -> None:
        for session in self.state.sessions:
            learning = session.tab_states.get(Learning)
            if learning and session.tab == self.name and (learning.presents or not presenter_only):
                session.changed()

    def _as_presenter(self, session: Session) -> Learning:
        if not (own := self.own(session, Learning)).presents:
            raise UnusableRequest("Only the presenter can lead the class.", 403)
        return own

    def _step(self, session: Session, step: int) -> None:
        own, cards, in_class = self._place(session)
        key = list(cards)[(list(cards).index(own.card) + step) % len(cards)]
        if in_class:
            self._as_presenter(session)
            self.state.classroom.opened(key)
            self.state.classroom.case = key
            self._tell_the_class()
        own.card, own.point = key, None

    def _start_or_end(self, session: Session) -> None:
        own, room = self._as_presenter(session), self.state.classroom
        if room.case is None:
            own.own_films = False
            room.case = self._place(session)[0].card
        else:
            room.end()
        self._tell_the_class()

    def _reveal(self, session: Session) -> None:
        self._as_presenter(session)
        if (case := self.state.classroom.case) is not None:
            self.state.classroom.readings(case)
            self.state.classroom.revealed.add(case)
            self._tell_the_class()

    def _point(self, session: Session, event: dict[str, Any]) -> None:
        own, (x, y) = self.own(session, Learning), map(float, event["at"])
        if own.card not in own.answers and 0 <= x <= 1 and 0 <= y <= 1:
            own.point = x, y

    def _answer(self, session: Session, label: str | None, confidence: str) -> None:
        own, cards, in_class = self._place(session)
        if label not in [name for _, name in DIAGNOSES] or confidence not in CONFIDENCES:
            raise UnusableRequest("Choose a diagnosis first.")
        if own.asked != own.card:
            raise UnusableRequest("The class has moved on to another case.")
        answer = own.answers.setdefault(own.card, Answer(label, confidence, own.point))
        if entry := cards[own.card].entry:
            entry.blind_call = answer.label
        if in_class:
            self.state.classroom.vote(session.epoch, answer)
            self._tell_the_class(presenter_only=True)

    def _fetch(self, _: Session) -> None:
        try:
            download_cases(self.state.examples.all)
        finally:
            self.state.classroom.read_ahead()

    def show(self, session: Session, values: Values) -> Updates:
        self.own(session, Learning).own_films = values[self.deck] == DECKS[1]
        own, cards, in_class = self._place(session)
        room, card, answer = self.state.classroom, cards.get(own.card), own.answers.get(own.card)
        revealed = own.card in room.revealed if in_class else answer is not None
        leads = bool(card) and (own.presents or not in_class)
        updates: Updates = dict.fromkeys([self.film, self.models, self.truth, self.link], "")
        updates |= {
            self.heading: text("There are no cases yet."),
            self.form: gr.update(
                visible=bool(card) and not (answer or revealed or (in_class and own.presents))
            ),
            self.answer: "Send my answer" if in_class else "Answer and reveal",
            self.previous: gr.update(visible=leads),
            self.next: gr.update(visible=leads),
            self.deck: gr.update(visible=bool(decks.own_films(session))),
            self.fetch: gr.update(
                visible=not in_class
                and any(e.url and not e.path.is_file() for e in self.state.examples.all)
            ),
        }
        if own.asked != own.card:
            own.asked, updates[self.diagnosis] = own.card, None
        if card:
            place = (
                f"{list(cards).index(own.card) + 1} of {len(cards)}" + ", with the class" * in_class
            )
            updates[self.heading] = (
                f'<div class="inline">{text(card.name, kind="headline")}{text(place)}</div>'
            )
            updates |= self._card(own, card, answer, revealed)
            if not (in_class or card.entry):
                updates[self.link] = (
                    f'<p class="small"><a href="?case={card.name.split()[-1]}">A link to this '
                    "case</a></p>"
                )
        return updates | self._class(own, in_class, revealed) | self._score(own, cards)

    def _card(self, own: Learning, card: Card, answer: Answer | None, revealed: bool) -> Updates:
        film, point = card.film(), answer.point if answer else own.point
        ring = np.exp(2j * np.pi * np.arange(16) / 16) * 0.025
        marks = {POINT: [[(point[0] + z.real, point[1] + z.imag) for z in ring]]} if point else {}
        if not revealed:
            said = text(answer and "Your answer is in. The presenter will reveal the case.")
            return {self.film: viewer.panels([viewer.panel(film, marks=marks)]), self.truth: said}
        said_of_box = ""
        if box := card.box:
            marks[BOX] = [
                [
                    (box.left, box.top),
                    (box.right, box.top),
                    (box.right, box.bottom),
                    (box.left, box.bottom),
                ]
            ]
            inside = (
                point and box.left <= point[0] <= box.right and box.top <= point[1] <= box.bottom
            )
            said_of_box = "The green box is a radiologist's." + (
                f" Your point lies {'in' if inside else 'out'}side it." if point else ""
            )
        readings = card.readings()
        calls = {model.title: _call(seen) for model, seen in readings.items()}
        own.calls[own.card] = calls | (
            {"Consensus": _call(agreed)} if (agreed := ensemble.consensus(readings)) else {}
        )
        yours = ""
        if answer:
            verdict = "right" if _is_right(answer.label, card.truth) else "wrong"
            yours = f"You said: {phrases.LABEL_NAMES[answer.label]} ({answer.confidence.lower()})."
            yours += f" That is {verdict}."
        return {
            self.film: viewer.panels([viewer.panel(film, marks=marks)]),
            self.truth: text(f"It is: {phrases.LABEL_NAMES[card.truth]}", kind="headline")
            + text(
                yours, *card.notes, said_of_box, "The models refuse this picture." * (not readings)
            ),
            self.models: viewer.panels(
                viewer.panel(film, chosen_map(m, seen), seen, m.title, marks=marks)
                for m, seen in readings.items()
            ),
        }

    def _class(self, own: Learning, in_class: bool, revealed: bool) -> Updates:
        room, invitation = self.state.classroom, ""
        votes = room.tally(own.card) if in_class and (own.presents or revealed) else None
        shares = votes and {
            f"{title}: {votes[name]}": votes[name] / votes.total() for title, name in DIAGNOSES
        }
        if own.presents and in_class and room.link:
            code = segno.make(room.link, micro=False).svg_data_uri(scale=6, light="white")
            invitation = f'<img alt="QR code to join the class" src="{code}">' + text(
                room.link, kind="small"
            )
        return {
            self.tally: gr.update(visible=bool(shares), value=shares or None),
            self.reveal: gr.update(visible=own.presents and in_class and not revealed),
            self.lead: gr.update(
                visible=own.presents and own.card is not None,
                value="End the class" if in_class else "Start a class",
            ),
            self.invitation: invitation,
        }

    def _scored(self, own: Learning, cards: Mapping[Any, Card]) -> dict[Any, dict[str, str]]:
        """Each reader's call on the cases that the learner has answered and seen revealed."""
        return {
            k: {"You": own.answers[k].label} | own.calls[k]
            for k in cards
            if k in own.answers and k in own.calls
        }

    def _score(self, own: Learning, cards: Mapping[Any, Card]) -> Updates:
        scored = self._scored(own, cards)
        readers = list(dict.fromkeys(reader for calls in scored.values() for reader in calls))
        right = [
            sum(_is_right(calls[r], cards[k].truth) for k, calls in scored.items() if r in calls)
            for r in readers
        ]
        table = {"headers": readers, "data": [[f"{count} of {len(scored)}" for count in right]]}
        return {
            self.score: gr.update(visible=bool(scored), value=table if scored else None),
            self.save: gr.update(visible=bool(scored)),
        }

    def _save(self, session: Session) -> None:
        own, cards, _ = self._place(session)
        rows = [
            [
                cards[key].name,
                cards[key].truth,
                reader,
                call,
                _is_right(call, cards[key].truth),
                own.answers[key].confidence * (reader == "You"),
            ]
            for key, calls in self._scored(own, cards).items()
            for reader, call in calls.items()
        ]
        session.download = (
            "score.csv",
            table_bytes(["case", "truth", "reader", "call", "right", "confidence"], rows),
        )
