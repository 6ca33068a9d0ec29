"""All that one running server holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from covid_app.examples import Examples
from covid_app.server.classroom import Classroom
from covid_app.server.queue import InferenceQueue
from covid_app.server.reader import Reader
from covid_app.server.registry import ModelRegistry
from covid_app.server.sessions import Sessions
from covid_app.server.uploads import ApiUploads


class AppState:
    def __init__(self, folder: Path, own_models: Sequence[str], examples: Examples) -> None:
        self.folder, self.examples = folder, examples
        self.models = ModelRegistry(own_models)
        self.classroom = Classroom(examples, self.models)
        self.queue = InferenceQueue()
        self.reader = Reader(self.models, self.queue)
        self.sessions = Sessions(folder)
        self.blocks: Any = None  # the page, once it is built
        self.uploads = ApiUploads(folder / "uploads")
