"""How a tab works.

A tab makes its components in `build`, and says in `show` what they hold for one session. `show`
runs when one of the tab's `controls` changes, and whenever the session does, as when a film has
been read. A button's `action` only changes the session.
"""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import gradio as gr
from gradio.blocks import Block

from covid_app.errors import UnusableRequest, explained
from covid_app.server.sessions import Session
from covid_app.server.state import AppState
from covid_app.ui.components.drop_zone import DropZone

Values = Mapping[Block, Any]
Updates = dict[Block, Any]  # a new value, or a gr.update
AnyBlock = TypeVar("AnyBlock", bound=Block)
Own = TypeVar("Own")

# Outside Gradio's queue, an answer goes only to the request that asked, and needs no open stream.
# Without its checks, a control's value also holds for a server that has just restarted.
EVENT: dict[str, Any] = {
    "queue": False,
    "preprocess": False,
    "show_progress": "hidden",
    "show_progress_on": [],  # or the browser searches the page for each output, three times over
    "api_visibility": "private",
    # Each event's first input is the drop zone, which stands for the session's secret.
    "js": "(restored, ...inputs) => [restored && cxr.secret, ...inputs]",
}


class Sent:
    """What one load of the page holds already, so that only differences are sent. Sending a table
    again would undo its sorting, and sending a text again would undo what was typed since."""

    def __init__(self) -> None:
        self.number, self.properties, self.lock = (
            0,
            dict[tuple[Block, str], Any](),
            threading.Lock(),
        )

    def differences(self, updates: Updates) -> Updates:
        changes = {}
        for block, update in updates.items():
            whole = (
                update if isinstance(update, dict) and "__type__" in update else {"value": update}
            )
            new = {
                name: value
                for name, value in whole.items()
                if name != "__type__" and not _same(self.properties.get((block, name), self), value)
            }
            self.properties |= {(block, name): value for name, value in new.items()}
            if new:
                # For an update, but not for a bare value, Gradio builds the component anew.
                changes[block] = new["value"] if new.keys() == {"value"} else gr.update(**new)
        return changes


def _same(one: Any, other: Any) -> bool:
    if hasattr(one, "equals") or hasattr(other, "equals"):  # a DataFrame
        return type(one) is type(other) and bool(one.equals(other))
    return bool(one == other)


class Tab:
    title: ClassVar[str]
    keys: ClassVar[str] = ""  # that `press` answers to

    def __init__(self, state: AppState, zone: DropZone, tabs: gr.Tabs) -> None:
        self.state, self.zone, self._tabs = state, zone, tabs
        self.name = self.title.lower()
        self.controls: list[Block] = []
        self._triggers: list[Any] = []
        with gr.Tab(self.title, id=self.name, elem_id=self.name) as tab:
            self.build()
            self._received = gr.Number(0, visible=False)
        self.action(tab.select, self._select)
        gr.on(
            [zone.asks_for(self.name), *self._triggers],
            self._show,
            [zone, self._received, *self.controls],
            [tabs, *_components(tab)],
            trigger_mode="always_last",
            **EVENT,
        )

    def build(self) -> None:
        raise NotImplementedError

    def show(self, session: Session, values: Values) -> Updates:
        raise NotImplementedError

    def press(self, session: Session, key: str) -> None:
        """One of `keys` was pressed while this tab was open."""

    def open_link(self, session: Session, query: Mapping[str, str]) -> None:
        """The page was opened by an address with this query."""

    def control(self, component: AnyBlock, triggers: bool = True) -> AnyBlock:
        """`show` gets its value, and runs when that changes if it `triggers`. A reload keeps it."""
        self.controls.append(component)
        if triggers:
            self._triggers.append(component.change)  # type: ignore[attr-defined]
        return component

    def action(
        self,
        trigger: Callable[..., Any],
        change: Callable[..., object],
        inputs: Sequence[Block] = (),
        with_event: bool = False,
    ) -> None:
        """Calls `change` with the session, the inputs' values and, if asked, the event's data."""

        def run(event: gr.EventData, secret: str, *values: Any) -> None:
            try:
                session = self.state.sessions[secret]
            except UnusableRequest:  # the page is about to begin a new one
                return
            try:
                session.notice = ""
                change(session, *values, *([event._data] if with_event else []))
            except Exception as error:
                session.notice = explained(error)[0]
            self.state.reader.go_on(session)

        trigger(run, [self.zone, *inputs], trigger_mode="multiple", **EVENT)

    def own(self, session: Session, kind: type[Own]) -> Own:
        """What a tab keeps for itself in a session."""
        if kind not in session.tab_states:
            session.tab_states[kind] = kind()
        return session.tab_states[kind]

    def _select(self, session: Session) -> None:
        session.tab = session.tab_on_page = self.name

    async def _show(self, request: gr.Request, secret: str, received: int, *given: Any) -> Any:
        return await asyncio.to_thread(
            self._differences, secret, request.session_hash, received, given
        ) or {self._received: gr.skip()}

    def _differences(
        self, secret: str, page: str | None, received: int, given: Sequence[Any]
    ) -> Updates:
        try:
            session = self.state.sessions[secret]
        except UnusableRequest:
            return {}
        values = dict(zip(self.controls, given, strict=True))
        sent: Sent = session.pages.setdefault(page or "", {}).setdefault(self.name, Sent())
        with sent.lock:
            if received != sent.number:  # an answer was lost on its way
                sent.properties.clear()
                session.tab_on_page = ""
            sent.properties |= {(control, "value"): value for control, value in values.items()}
            try:
                updates = sent.differences(self.show(session, values))
            except Exception as error:
                if (reason := explained(error)[0]) != session.notice:
                    session.notice = reason
                    session.changed()
                return {}
            session.choices |= {c._id: sent.properties[c, "value"] for c in self.controls}
            sent.number += 1
            updates[self._received] = sent.number
            if session.tab == self.name != session.tab_on_page:  # selecting a tab is slow
                session.tab_on_page = self.name
                updates[self._tabs] = gr.Tabs(selected=self.name)
            return updates


def _components(layout: Any) -> list[Block]:
    found = []
    for child in layout.children:
        found += [child] * (not isinstance(child, gr.components.Form))
        found += _components(child) if getattr(child, "children", None) else []
    return found
