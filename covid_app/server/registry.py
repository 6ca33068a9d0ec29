"""The models that a server offers. Whoever starts it names them; a visitor can only pick."""

import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from covid_app.errors import UnusableRequest
from covid_models import MODELS, UnusableWeights, load
from covid_models.model import Model
from covid_models.networks import NETWORKS
from covid_models.storage import store

RETRY_SECONDS = 60  # a load that fails takes seconds, which not every film should wait for


def add_model(models: list[Model], model: Model) -> None:
    """The same model counts once. Two folders of one name are told apart by their fingerprint."""
    if (model.name, model.fingerprint) not in {(other.name, other.fingerprint) for other in models}:
        if model.name in {other.name for other in models}:
            model.name += f"@{model.fingerprint}"
        models.append(model)


class ModelRegistry:
    def __init__(self, own_folders: Sequence[str]) -> None:
        # A user's own weights load now, so that a damaged folder stops the start with its cause.
        models = [load(MODELS[0])]
        for folder in own_folders:
            add_model(models, load(folder))
        self._loaded = {model.name: model for model in models}
        self.folders: dict[str, Path] = {name: store.SHIPPED / name for name in MODELS}
        self.folders |= {model.name: model.folder for model in models}
        self.configs = {name: store.read_config(folder) for name, folder in self.folders.items()}
        self._loading = {name: threading.Lock() for name in self.folders}
        self._failed: dict[str, tuple[float, str]] = {}  # when, and why

    def title(self, name: str) -> str:
        return NETWORKS[name].title if name in MODELS else name

    def __getitem__(self, name: str) -> Model:
        if name not in self.folders:
            raise UnusableRequest(f"No such model. Choose from: {', '.join(self.folders)}.")
        with self._loading[name]:
            if name not in self._loaded:
                self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> Model:
        when, why = self._failed.get(name, (0.0, ""))
        if why and time.monotonic() - when < RETRY_SECONDS:
            raise UnusableWeights(why)
        try:
            return load(name)
        except UnusableWeights as error:
            self._failed[name] = time.monotonic(), str(error)
            raise

    def all_that_load(self) -> tuple[list[Model], dict[str, str]]:
        """The usable models, and the reason for each of the others."""
        models, missing = [], {}
        for name in self.folders:
            try:
                models.append(self[name])
            except UnusableWeights as error:
                missing[name] = str(error)
        return models, missing

    def if_loaded(self, name: str) -> Model | None:
        return self._loaded.get(name)

    def config(self, name: str, own: Mapping[str, Model]) -> dict[str, Any]:
        """All of a model's config.json, also before it is loaded. `own` are a visitor's models."""
        return own[name].stored if name in own else self.configs[name]
