"""A trained network with its preparation and calibration."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from covid_models import gradcam, hub, store
from covid_models.chest import Chest, find_chest
from covid_models.config import Config
from covid_models.device import best_device, on_device
from covid_models.errors import UnusableWeights
from covid_models.film import Source
from covid_models.networks.base import Network
from covid_models.outputs import class_logits, evidence
from covid_models.pixels import resize
from covid_models.result import GUIDED, Explanation, Prediction


class Raw(NamedTuple):
    """One pass of the network, before calibration."""

    outputs: Tensor  # (films, outputs)
    heat: Tensor  # (films, classes, rows, columns) Grad-CAM in log odds
    attention: dict[str, Tensor]


class Model:
    """Holds no state between calls, so threads may share one."""

    def __init__(
        self, name: str, network: Network, config: Config, stored: dict[str, Any] | None = None
    ) -> None:
        self.name, self.config = name, config
        self.network = on_device(network)
        self.stored = stored or {}  # all of config.json: measured figures, training, version
        self.folder: Path | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.config.classes

    @property
    def title(self) -> str:
        return self.network.title if self.name in store.MODELS else self.name

    @property
    def version(self) -> str:
        return str(self.stored.get("sha256", ""))[:12]

    def predict(self, film: Source | Chest) -> Prediction:
        """Raises UnreadableFilm or RefusedFilm, each with its reason."""
        return self.explain(film).prediction()

    def explain(self, film: Source | Chest, target: str | None = None) -> Explanation:
        """The prediction, with Grad-CAM for the class `target`, or else for the predicted one."""
        if target is not None and target not in self.classes:
            raise ValueError(
                f"No class is named {target!r}. Choose from: {', '.join(self.classes)}."
            )
        chest = find_chest(film)
        (explanation,) = self.interpret([chest], self.run([chest]))
        return replace(explanation, target=target) if target else explanation

    def run(self, chests: Sequence[Chest]) -> Raw:
        with torch.inference_mode(False):
            with torch.no_grad():
                features, attention = self.network.look(self._inputs(chests))
            with torch.enable_grad():
                outputs = self.network.forward_head(features.requires_grad_())
                scores = self.evidence(outputs).unbind(1)
                heat = torch.stack([gradcam.votes(score, features) for score in scores], 1)
        maps = {name: grid.cpu() for name, grid in attention.items()}
        return Raw(outputs.detach().cpu(), heat.detach().relu().cpu(), maps)

    def evidence(self, outputs: Tensor) -> Tensor:
        return evidence(class_logits(outputs, self.config.output))

    def interpret(self, chests: Sequence[Chest], raw: Raw) -> list[Explanation]:
        calibration = self.config.calibration
        outputs = raw.outputs.double() * torch.tensor(calibration.scale)
        outputs += torch.tensor(calibration.shift)
        probabilities = class_logits(outputs, self.config.output).softmax(1)
        # One scale for every film, so weak evidence stays weak. Only a stronger map is scaled down.
        heat = raw.heat / raw.heat.amax((2, 3), keepdim=True).clamp_min(calibration.strong_heat)
        explanations = []
        for n, chest in enumerate(chests):
            verdict = Prediction.decide(
                dict(zip(self.classes, probabilities[n].tolist(), strict=True)),
                float(outputs[n, -1].sigmoid()),
                calibration.confident,
                chest.corrections,
            )
            grids = dict(zip(self.classes, heat[n].numpy(), strict=True))
            grids |= {name: maps[n].numpy() for name, maps in raw.attention.items()}
            box = self.config.preparation.box(chest).within(chest.region)
            explanations.append(
                Explanation(
                    **vars(verdict), target=verdict.label, chest=chest, box=box, grids=grids
                )
            )
        return explanations

    def guide(self, explanation: Explanation) -> Explanation:
        """Add guided Grad-CAM for the explanation's class, at the price of a backward pass."""
        if not self.network.guided:
            raise ValueError(f"{self.title} has no guided Grad-CAM.")
        with torch.inference_mode(False), torch.enable_grad():
            films = self._inputs([explanation.chest]).requires_grad_()
            outputs = self.network.forward_head(gradcam.guided_features(self.network, films))
            score = self.evidence(outputs)[0, self.classes.index(explanation.target)]
            detail = torch.autograd.grad(score, films)[0][0, 0].abs().cpu().numpy()
        heat = resize(explanation.smooth(explanation.target), *detail.shape)
        guided = detail * heat
        # As strong at its peak as the Grad-CAM that it sharpens.
        guided = (guided / max(float(np.percentile(guided, 99.5)), 1e-12)).clip(0, 1) * heat.max()
        return replace(explanation, grids=explanation.grids | {GUIDED: guided})

    def _inputs(self, chests: Sequence[Chest]) -> Tensor:
        films = np.stack([self.config.preparation(chest) for chest in chests])
        return torch.from_numpy(films).to(best_device())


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
    stored = store.read_config(folder)
    try:
        config, sha256 = Config.parse(stored), stored["sha256"]
    except KeyError as error:
        raise UnusableWeights(f"{folder / store.CONFIG} lacks the entry {error}.") from None
    except (TypeError, ValueError) as error:
        raise UnusableWeights(f"{folder / store.CONFIG} is wrong: {error}.") from None
    with torch.inference_mode(False):
        network = config.build()
        store.read_tensors(folder, network, sha256)
        own_name = str(name) if published else folder.resolve().name
        # A user's folder must not pass for the shipped model whose name it shares.
        if own_name in store.MODELS and folder.resolve().parent != store.SHIPPED.resolve():
            own_name = f"{folder.resolve().parent.name}/{own_name}"
        model = Model(own_name, network.eval().requires_grad_(False), config, stored)
    model.folder = folder
    return model
