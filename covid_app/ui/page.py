"""The page: the drop zone, and the tabs under it."""

from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import gradio as gr

from covid_app import phrases
from covid_app.errors import UnusableRequest
from covid_app.server import api
from covid_app.server.sessions import Session
from covid_app.server.state import AppState
from covid_app.ui.compare import CompareTab
from covid_app.ui.components.drop_zone import DropZone
from covid_app.ui.models import ModelsTab
from covid_app.ui.read import ReadTab
from covid_app.ui.tab import EVENT, Tab, Updates
from covid_app.ui.teach import TeachTab
from covid_app.ui.timeline import TimelineTab
from covid_app.ui.validate import ValidateTab
from covid_app.ui.worklist import WorklistTab

TABS: tuple[type[Tab], ...] = (
    ReadTab,
    CompareTab,
    WorklistTab,
    TimelineTab,
    ValidateTab,
    TeachTab,
    ModelsTab,
)


def build(state: AppState) -> gr.Blocks:
    with gr.Blocks(title=phrases.TITLE, analytics_enabled=False, fill_width=True) as blocks:
        zone = DropZone(
            tuple(kind.title.lower() for kind in TABS), "".join(kind.keys for kind in TABS)
        )
        with gr.Tabs() as bar:
            tabs = {tab.name: tab for tab in [kind(state, zone, bar) for kind in TABS]}
        controls = [control for tab in tabs.values() for control in tab.controls]

        def restore(event: gr.EventData, secret: str) -> Updates:
            """After a reload, every control gets back what it held."""
            try:
                session = state.sessions[secret]
            except UnusableRequest:
                return {zone: gr.skip()}
            for tab in tabs.values():
                tab.open_link(session, dict(parse_qsl(event.query)))
            kept = {c: session.choices[c._id] for c in controls if c._id in session.choices}
            return kept | {zone: "restored", bar: gr.Tabs(selected=session.tab)}

        def press(session: Session, event: dict[str, str]) -> None:
            if event["key"] in tabs[session.tab].keys:
                tabs[session.tab].press(session, event["key"])

        zone.restore(restore, zone, [zone, bar, *controls], **EVENT | {"js": "() => [cxr.secret]"})
        tabs["read"].action(zone.press, press, with_event=True)
        api.add_gradio_endpoints(state)

    def forget(session: Session) -> None:
        """Gradio remembers what it last sent to each page, file names included, for good."""
        for page in session.pages:
            blocks.state_holder.session_data.pop(page, None)

    state.blocks, state.sessions.on_end = blocks, forget
    return blocks


def appearance() -> dict[str, Any]:
    return {
        # The system's own fonts: Gradio's default ones come from another server.
        "theme": gr.themes.Base(
            primary_hue="sky",
            neutral_hue="slate",
            spacing_size="sm",
            font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],
            font_mono=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],
        ).set(
            # Darker, or in dark mode lighter, than Gradio's own, for WCAG's contrast of 4.5.
            color_accent="*primary_700",
            body_text_color_subdued="*neutral_600",
            body_text_color_subdued_dark="*neutral_300",
            block_title_text_color="*neutral_700",
            block_label_text_color="*neutral_700",
            button_primary_background_fill="*primary_700",
            button_primary_background_fill_dark="*primary_700",
            button_primary_background_fill_hover="*primary_800",
            button_primary_background_fill_hover_dark="*primary_800",
        ),
        "css_paths": Path(__file__).with_name("page.css"),
        "footer_links": [],
    }
