"""All that one running server holds."""

from collections.abc import Sequence
from pathlib import Path

from covid_app.examples import local_examples, published_samples
from covid_app.server.desk import Desk
from covid_app.server.uploads import ApiUploads
from covid_app.server.visits import Visits
from covid_app.shelf import Shelf


class Room:
    def __init__(self, folder: Path, own_models: Sequence[str], examples: Path | None) -> None:
        self.folder = folder
        self.examples = local_examples(examples)
        self.samples = published_samples()
        self.shelf = Shelf(own_models)
        self.desk = Desk()
        self.visits = Visits(folder)
        self.uploads = ApiUploads(folder / "uploads")
