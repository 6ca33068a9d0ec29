"""The models that `--model` names."""

import sys
from collections.abc import Sequence

from covid_app.server.registry import add_model
from covid_models import MODELS, UnusableWeights, load
from covid_models.model import Model


def load_chosen(names: Sequence[str] | None) -> list[Model]:
    """A model that is named must load. With "all", one that cannot is reported and left out."""
    models: list[Model] = []
    for name in names or MODELS[:1]:
        for member in MODELS if name == "all" else [name]:
            try:
                add_model(models, load(member))
            except UnusableWeights as error:
                if name != "all" or member == MODELS[0]:
                    raise
                print(f"Going on without {member}. {error}", file=sys.stderr)
    return models
