"""A template is a network's OpenVINO graph without its weights, which are inputs to it.

Tracing one takes torch and many seconds, and filling one takes neither. So those of the shipped
networks come with the package, and also serve every model that is trained or calibrated like them.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from covid_models.networks import listing_of
from covid_models.storage import store
from covid_models.storage.arrays import Layout, read_arrays
from covid_models.storage.files import cache_folder, read_parts, write_parts

SHIPPED = Path(__file__).with_name("shipped_templates")
PARTS = ("graph.xml", "graph.bin", "layout.json")

_PACKAGE = Path(__file__).parents[1]
_TRACED = ("outputs.py", "explain/gradcam.py", "runtime/inference.py", "runtime/export.py")
_SETTINGS = ("architecture", "classes", "output", "pooling", "kinds")


def quiet_openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    return openvino


@dataclass(frozen=True)
class Template:
    layers: bytes
    constants: bytes
    layout: Layout  # of the inputs that follow the film

    def weights(self, folder: Path) -> dict[str, np.ndarray]:
        return read_arrays(folder, self.layout, store.read_config(folder)["sha256"])

    def filled(self, weights: Mapping[str, np.ndarray]) -> Any:
        """The OpenVINO model, whose one input is the film."""
        openvino = quiet_openvino()
        model = openvino.Core().read_model(self.layers, self.constants)
        film, *places = model.get_parameters()
        for place, name in zip(places, self.layout.names, strict=True):
            constant = openvino.op.Constant(weights[name].astype(np.float32))
            for user in place.output(0).get_target_inputs():
                user.replace_source_output(constant.output(0))
        return openvino.Model(model.get_results(), [film])

    def write(self, path: Path) -> None:
        parts = self.layers, self.constants, json.dumps(asdict(self.layout)).encode()
        write_parts(path, dict(zip(PARTS, parts, strict=True)), compress=True)


def find(folder: Path) -> Template | None:
    cached = cached_path(folder)
    parts = read_parts(SHIPPED / cached.name, *PARTS) or read_parts(cached, *PARTS)
    return Template(parts[0], parts[1], Layout(**json.loads(parts[2]))) if parts else None


def cached_path(folder: Path) -> Path:
    return cache_folder() / "graphs" / name_for(folder)


def name_for(folder: Path) -> str:
    """After the settings and the code that are traced, so a stale template is never used."""
    config = store.read_config(folder)
    settings = [config.get(name) for name in _SETTINGS]
    settings += [config.get("preparation", {}).get("size"), bool(config.get("last_block"))]
    listing = listing_of(str(config.get("architecture")))
    files = [*(_PACKAGE / name for name in _TRACED), *([listing.source] if listing else [])]
    code = {}
    while files:
        file = files.pop()
        code[file] = text = file.read_text(encoding="utf-8")
        imported = re.findall(r"^from covid_models\.networks\.(\w+)", text, re.MULTILINE)
        files += {_PACKAGE / "networks" / f"{name}.py" for name in imported} - code.keys()
    digest = hashlib.sha256(json.dumps([settings, sorted(code.values())]).encode())
    return f"{digest.hexdigest()[:16]}.zip"
