"""What several tabs share. Whatever a user named passes through `text`, and so stays text."""

import html
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gradio as gr

from covid_app import phrases
from covid_app.errors import UnusableRequest
from covid_app.maps import OWN, PREDICTED, own_methods
from covid_app.report import write_report
from covid_app.server.films import Entry
from covid_app.server.sessions import Session
from covid_app.server.state import AppState
from covid_app.ui.tab import Tab, Updates, Values
from covid_models.config import Config
from covid_models.model import Model
from covid_models.prediction import GRAD_CAM


def text(*sentences: str | None, kind: str = "") -> str:
    """Markup for a gr.HTML: one paragraph a sentence."""
    return "".join(f'<p class="{kind}">{html.escape(s)}</p>' for s in sentences if s)


def words(value: str = "", **options: Any) -> gr.HTML:
    return gr.HTML(value, js_on_load=None, apply_default_css=False, elem_classes="words", **options)


def model_choices(state: AppState, session: Session | None = None) -> list[tuple[str, str]]:
    own = session.own_models if session else {}
    return [(state.models.title(name), name) for name in [*state.models.folders, *own]]


def offered(state: AppState, session: Session, names: Any) -> list[str]:
    """Those of the chosen models that exist, in the order of the list."""
    chosen = names if isinstance(names, list) else [names]
    return [name for _, name in model_choices(state, session) if name in chosen]


def not_read(state: AppState, session: Session, name: str) -> str:
    """Why a model has no reading yet."""
    if name not in session.unavailable:
        return "Reading…"
    getting_ready = f"{state.models.title(name)} is getting ready. This takes some seconds, once."
    return session.unavailable.get(name) or getting_ready


def about(entry: Entry) -> str:
    study = entry.study
    facts = [entry.name, study.accession, str(study.taken or ""), study.projection]
    return " · ".join(filter(None, facts))


class MapChoice:
    """The class and the method of the heat maps."""

    def __init__(self, tab: Tab, extra: Sequence[str] = ()) -> None:
        self._tab, self._extra = tab, extra
        targets = [
            ("The predicted class", PREDICTED),
            *((v, k) for k, v in phrases.CLASS_NAMES.items()),
        ]
        options: dict[str, Any] = {"filterable": False, "interactive": True, "min_width": 150}
        self.target = tab.control(
            gr.Dropdown(targets[:4], value=PREDICTED, label="Evidence for", **options)
        )
        self.method = tab.control(
            gr.Dropdown([GRAD_CAM], value=GRAD_CAM, label="Method", **options)
        )
        self._targets = targets

    def show(
        self, session: Session, names: Iterable[str], values: Values
    ) -> tuple[str, str, Updates]:
        configs = [self._tab.state.models.config(name, session.own_models) for name in names]
        classes = {PREDICTED, *(name for config in configs for name in config["classes"])}
        methods = [GRAD_CAM, *([OWN, *self._extra] if len(configs) > 1 else [])]
        methods += dict.fromkeys(m for c in configs for m in own_methods(Config.parse(c).listing))
        target = values[self.target] if values[self.target] in classes else PREDICTED
        method = values[self.method] if values[self.method] in methods else GRAD_CAM
        targets = [choice for choice in self._targets if choice[1] in classes]
        return (
            target,
            method,
            {
                self.target: gr.update(choices=targets, value=target),
                self.method: gr.update(choices=methods, value=method),
            },
        )


class Stepper:
    """Previous and next film, in the worklist's order."""

    def __init__(self, tab: Tab, order: Callable[[Session], list[Entry]]) -> None:
        self._order = order
        self._buttons = [
            gr.Button(name, size="sm", scale=0, min_width=84, visible=False)
            for name in ("Previous", "Next")
        ]
        for button, step in zip(self._buttons, (-1, 1), strict=True):
            tab.action(button.click, lambda session, step=step: self.step(session, step))

    def _neighbour(self, session: Session, step: int) -> Entry | None:
        order = self._order(session)
        place = order.index(session.current) + step if session.current in order else 0
        return order[place] if 0 <= place < len(order) else None

    def step(self, session: Session, step: int) -> None:
        session.current = self._neighbour(session, step) or session.current

    def show(self, session: Session) -> Updates:
        several = len(session.worklist.entries) > 1
        return {
            button: gr.update(visible=several, interactive=bool(self._neighbour(session, step)))
            for button, step in zip(self._buttons, (-1, 1), strict=True)
        }


class ReportForm:
    """An impression belongs to its film, so it cannot end up on another's report."""

    def __init__(self, tab: Tab, models: gr.Radio | gr.CheckboxGroup, maps: MapChoice) -> None:
        self._state = tab.state
        with gr.Accordion("PDF report", open=False, visible=False) as self._form:
            # From None, a late answer of "" would count as a change, and wipe what was typed.
            self._impression = tab.control(
                gr.Textbox("", label="Your impression", lines=3, interactive=True)
            )
            # The film that the text is for.
            self._film = tab.control(gr.Textbox("", visible=False), triggers=False)
            warning = "Show the whole film. Names may be burnt into its corners."
            self._whole = tab.control(gr.Checkbox(label=warning, interactive=True))
            button = gr.Button("Download the report")
        given = [self._film, self._impression, self._whole, models, maps.target, maps.method]
        tab.action(button.click, self._write, given)

    def show(self, session: Session, values: Values) -> Updates:
        typed = session.tab_states.get(self)
        film, impression = values[self._film], values[self._impression] or ""
        # Only what was typed since counts: the other tab's form may hold an older text.
        if (entry := session.worklist.entries.get(film)) and typed != (film, impression):
            entry.impression = impression
        if not (entry := session.current) or entry.status != "ok":
            return {self._form: gr.update(visible=False)}
        session.tab_states[self] = entry.id, entry.impression
        updates = {
            self._form: gr.update(visible=True),
            self._film: entry.id,
            self._impression: entry.impression,
        }
        if entry.impression:
            updates[self._form] = gr.update(visible=True, open=True)
        return updates | ({self._whole: False} if film != entry.id else {})

    def _write(
        self,
        session: Session,
        film: str,
        impression: str,
        whole: bool,
        names: Any,
        target: str,
        method: str,
    ) -> None:
        entry = session.worklist.entries.get(film)
        chosen: list[Model] = self._state.reader.ready(
            session, offered(self._state, session, names)
        )
        if not entry or not (models := [model for model in chosen if model in entry.readings]):
            raise UnusableRequest("No model has read this film yet.")
        chest = session.store.chest(entry.id, with_picture=True)
        readings = {model: entry.explanation(model, chest) for model in models}
        pdf = write_report(readings, impression or "", bool(whole), target, method)
        session.download = "chest-x-ray-reading.pdf", pdf


class Confirm:
    """A button that asks before it destroys work."""

    def __init__(self, tab: Tab, label: str, question: str, do: Callable[[Session], None]) -> None:
        self._ask = gr.Button(label, size="sm", scale=0, min_width=90)
        self._yes = gr.Button(
            question, size="sm", variant="stop", scale=0, min_width=260, visible=False
        )
        self._no = gr.Button("Keep", size="sm", scale=0, min_width=70, visible=False)

        def answer(session: Session, asking: bool, agreed: bool = False) -> None:
            session.tab_states[self] = asking
            if agreed:
                do(session)

        tab.action(self._ask.click, lambda session: answer(session, True))
        tab.action(self._no.click, lambda session: answer(session, False))
        tab.action(self._yes.click, lambda session: answer(session, False, True))

    def show(self, session: Session, possible: bool) -> Updates:
        asking = possible and bool(session.tab_states.get(self))
        return {
            self._ask: gr.update(visible=not asking, interactive=possible),
            self._yes: gr.update(visible=asking),
            self._no: gr.update(visible=asking),
        }
