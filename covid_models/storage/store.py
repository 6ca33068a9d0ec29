"""A weights folder: config.json and the files beside it."""

import json
from pathlib import Path
from typing import Any

from covid_models.errors import UnusableWeights
from covid_models.storage.files import replacing

FORMAT = 2
CONFIG = "config.json"
TENSORS = "model.safetensors"
CARD = "README.md"
PLOTS = "plots.png"
MODELS = ("dam-net", "mksc", "lw-covidnet", "vgg16")

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the weights inside the package; a checkout keeps them beside it.
SHIPPED = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"
SCOUT = SHIPPED / "scout"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnusableWeights(f"{path} cannot be opened: {error.strerror}.") from None


def read_config(folder: Path) -> dict[str, Any]:
    text = read_bytes(folder / CONFIG)
    try:
        config = json.loads(text)
    except ValueError as error:
        raise UnusableWeights(f"{folder / CONFIG} is not valid JSON: {error}.") from None
    found = config.get("format") if isinstance(config, dict) else None
    if found not in range(1, FORMAT + 1):
        raise UnusableWeights(
            f"{folder / CONFIG} has format version {found!r}, and this release reads 1 to {FORMAT}."
        )
    if "strangeness" in config.get("limits", ()):  # format 1's name for it
        config["limits"]["ood_distance"] = config["limits"].pop("strangeness")
    return dict(config)


def write_config(folder: Path, config: dict[str, Any]) -> None:
    with replacing(folder / CONFIG) as draft:
        draft.write_text(json.dumps(config | {"format": FORMAT}, indent=1) + "\n", encoding="utf-8")


def is_scout(folder: Path) -> bool:
    return folder.is_dir() and read_config(folder).get("architecture") == "scout"
