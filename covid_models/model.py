"""A trained network with its preparation and calibration."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covid_models.config import Config, read_classifier
from covid_models.errors import UnusableWeights
from covid_models.imaging.chest import Chest
from covid_models.imaging.geometry import resize
from covid_models.imaging.reader import Source
from covid_models.prediction import GUIDED, Explanation, Prediction
from covid_models.runtime.runner import Runner, runner
from covid_models.scout import find_chest
from covid_models.storage import hub, store

if TYPE_CHECKING:
    from torch import Tensor, nn

    from covid_models.networks.base import Network


@dataclass(eq=False)
class Model:
    """Keeps nothing of a film between calls, and threads may share one."""

    name: str
    config: Config = field(repr=False)
    run: Runner = field(repr=False)
    folder: Path
    stored: dict[str, Any] = field(repr=False)  # all of config.json: figures, training, version

    @property
    def classes(self) -> tuple[str, ...]:
        return self.config.classes

    @property
    def title(self) -> str:
        return self.config.listing.title if self.name in store.MODELS else self.name

    @property
    def version(self) -> str:
        return str(self.stored["sha256"])[:12]

    @property
    def fingerprint(self) -> str:
        """Unlike the version, this also tells two calibrations of the same weights apart."""
        calibration = self.config.calibration
        parts = (
            self.version,
            calibration.scale,
            calibration.shift,
            calibration.covid_shift,
            self.config.thresholds,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]

    @cached_property
    def network(self) -> "Network":
        """The PyTorch module, on the CPU. A reading does not need it."""
        from covid_models.runtime.inference import stored_network

        return stored_network(self.folder)

    def predict(self, film: Source) -> Any:
        """A Prediction; for a list of films or a batch, a list of them.

        Raises UnreadableFilm or RefusedFilm, each with its reason.
        """
        return [*map(self.predict, film)] if _is_batch(film) else self.explain(film).prediction()

    def prepare(self, film: Source) -> "Tensor":
        """The network's input: (1, side, side)."""
        import torch

        return torch.from_numpy(self.config.preparation(find_chest(film)))

    def module(self) -> "nn.Module":
        """From a batch of prepared films to calibrated class logits. Each call makes a new one."""
        from covid_models.runtime.inference import stored_network
        from covid_models.runtime.module import Calibrated

        return Calibrated(stored_network(self.folder).requires_grad_(), self.config)

    def features(self, film: Source) -> "Tensor":
        """The trunk's last features, averaged over the film."""
        return self.network.forward_features(self.prepare(film)[None]).mean((0, 2, 3))

    def explain(self, film: Source, target: str | None = None) -> Any:
        """An Explanation, or a list of them, with Grad-CAM for `target` or the predicted class."""
        if _is_batch(film):
            return [self.explain(one, target) for one in film]
        if target is not None and target not in self.classes:
            raise ValueError(
                f"No class is named {target!r}. Choose from: {', '.join(self.classes)}."
            )
        chest = find_chest(film)
        explanation = self.interpret(chest, self.run(self.config.preparation(chest)))
        return replace(explanation, target=target) if target else explanation

    def interpret(self, chest: Chest, computed: Sequence[np.ndarray]) -> Explanation:
        """Calibrate what the network computed of a chest."""
        outputs, heat, *attention = computed
        (probabilities,), (abnormal,) = self.config.probabilities(outputs[None])
        verdict = Prediction.decide(
            dict(zip(self.classes, probabilities.tolist(), strict=True)),
            float(abnormal) if self.config.knows_abnormal else None,
            self.config.thresholds,
            chest.corrections,
            chest.warnings,
        )
        # One scale for every film, so weak evidence stays weak. Only a stronger map is scaled down.
        heat = heat / heat.max((1, 2), keepdims=True).clip(self.config.calibration.strong_heat)
        grids = dict(zip(self.classes, heat, strict=True))
        grids |= zip(self.config.listing.attention, attention, strict=False)
        box = self.config.preparation.box(chest).within(chest.region)
        return Explanation(**vars(verdict), target=verdict.label, chest=chest, box=box, grids=grids)

    def guide(self, explanation: Explanation) -> Explanation:
        """Add guided Grad-CAM for the explanation's class, at the price of a backward pass."""
        if not self.config.listing.guided:
            raise ValueError(f"{self.title} has no guided Grad-CAM.")
        from covid_models.explain.gradcam import guided_gradient

        film = self.config.preparation(explanation.chest)
        target = self.classes.index(explanation.target)
        detail = np.abs(guided_gradient(self.network, self.config.output, film, target))
        heat = resize(explanation.smooth(explanation.target), *detail.shape)
        guided = detail * heat
        # As strong at its peak as the Grad-CAM that it sharpens.
        guided = (guided / max(float(np.percentile(guided, 99.5)), 1e-12)).clip(0, 1) * heat.max()
        return replace(explanation, grids=explanation.grids | {GUIDED: guided})


def _is_batch(films: Any) -> bool:
    shape: Sequence[int] = getattr(films, "shape", ())
    stacked = len(shape) == 4 or (len(shape) == 3 and min(shape[0], shape[2]) > 4)
    return isinstance(films, list | tuple) or stacked


def load(name: str | os.PathLike[str] = "dam-net", revision: str | None = None) -> Model:
    """Load a shipped model, a folder or a Hub repo. Raises UnusableWeights with the cause."""
    if published := hub.is_repo_id(name):
        folder = hub.fetch(str(name), revision)
    elif revision:
        raise UnusableWeights("Only a model on the Hub, named USER/NAME, has revisions.")
    else:
        folder = store.SHIPPED / name if name in store.MODELS else Path(name)
    if not folder.is_dir():
        raise UnusableWeights(
            f"{os.fspath(name)!r} is neither a folder nor one of {', '.join(store.MODELS)}."
        )
    config, stored = read_classifier(folder)
    own_name = str(name) if published else folder.resolve().name
    # A user's folder must not pass for the shipped model whose name it shares.
    if own_name in store.MODELS and folder.resolve().parent != store.SHIPPED.resolve():
        own_name = f"{folder.resolve().parent.name}/{own_name}"
    return Model(own_name, config, runner(folder), folder.absolute(), stored)
