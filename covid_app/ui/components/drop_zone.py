"""The top of the page, which takes a drop or a paste anywhere. It has a value once restored."""

from types import MethodType
from typing import Any

import gradio as gr

from covid_app import phrases
from covid_app.server.archive import MAX_FILES, MAX_ZIP_BYTES
from covid_app.ui.components.scripted import WithoutStub, scripted
from covid_models.imaging.film import MAX_BYTES
from covid_models.storage.folders import JUNK


class DropZone(gr.HTML, metaclass=WithoutStub):
    """Events: `restore` once a load, `press` for one of `keys`, and `show_TAB` for each tab."""

    def __init__(self, tabs: tuple[str, ...] = (), keys: str = "", **given: Any) -> None:
        self.tabs, self.keys = tabs, keys  # Gradio reads each argument back as an attribute
        words = {"title": phrases.TITLE, "use": phrases.NOT_FOR_DIAGNOSIS}
        limits = {"bytes": MAX_BYTES, "zipBytes": MAX_ZIP_BYTES, "files": MAX_FILES}
        # Gradio offers an event once its name stands in quotes in the script.
        events = {tab: f"show_{tab}" for tab in tabs}
        own = scripted(
            "drop_zone",
            words,
            {"limits": limits, "junk": JUNK, "keys": list(keys), "events": events},
        )
        own |= {"value": "", "elem_id": "drop-zone"}
        super().__init__(**own | given)

    def asks_for(self, tab: str) -> Any:
        """The event `show_TAB`, as a method: gr.on takes no other kind."""
        return MethodType(getattr(self, f"show_{tab}").func, self)
