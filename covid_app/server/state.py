"""All that one running server holds."""

from collections.abc import Sequence
from pathlib import Path

from covid_app.examples import local_examples, published_samples
from covid_app.server.queue import InferenceQueue
from covid_app.server.registry import ModelRegistry
from covid_app.server.sessions import Sessions
from covid_app.server.uploads import ApiUploads


class AppState:
    def __init__(self, folder: Path, own_models: Sequence[str], examples: Path | None) -> None:
        self.folder = folder
        self.examples = local_examples(examples)
        self.samples = published_samples()
        self.models = ModelRegistry(own_models)
        self.queue = InferenceQueue()
        self.sessions = Sessions(folder)
        self.uploads = ApiUploads(folder / "uploads")
