"""The top of the page, which takes a drop or a paste anywhere. Its value is the session's secret."""

from typing import Any

import gradio as gr

from covid_app import phrases
from covid_app.server.archive import MAX_FILES, MAX_ZIP_BYTES
from covid_app.ui.components.scripted import scripted
from covid_models.imaging.film import MAX_BYTES
from covid_models.storage.folders import JUNK

from gradio.events import Dependency

class DropZone(gr.HTML):
    """Events: `restore` once a load, `press` for one of `keys`, and `show_TAB` for each tab."""

    def __init__(self, tabs: tuple[str, ...] = (), keys: str = "", **given: Any) -> None:
        words = {"title": phrases.TITLE, "use": phrases.NOT_FOR_DIAGNOSIS}
        own = scripted("drop_zone", words, tuple(f"show_{tab}" for tab in tabs))
        limits = {"bytes": MAX_BYTES, "zipBytes": MAX_ZIP_BYTES, "files": MAX_FILES}
        own |= {"limits": limits, "junk": JUNK, "keys": list(keys)}
        super().__init__(**(own | {"value": "", "elem_id": "drop-zone"} | given))

    def asks_for(self, tab: str) -> Any:
        """The event `show_TAB`, as a method: gr.on takes no other kind."""
        return MethodType(getattr(self, f"show_{tab}").func, self)
    from typing import Callable, Literal, Sequence, Any, TYPE_CHECKING
    from gradio.blocks import Block
    if TYPE_CHECKING:
        from gradio.components import Timer
        from gradio.components.base import Component