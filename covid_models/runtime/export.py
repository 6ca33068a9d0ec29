"""Trace a weights folder's network into a template: `python -m covid_models.runtime.export FOLDER`.

It has a process of its own, since tracing is not thread-safe and torch is large. With no folder,
it makes the shipped templates anew.
"""

import errno
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from covid_models.errors import UnusableWeights
from covid_models.runtime import graph, templates
from covid_models.runtime.inference import Forward, stored_forward
from covid_models.storage import store
from covid_models.storage.tensors import layout_of

aten = torch.ops.aten


def convolution_backward(
    gradient: Tensor, x: Tensor, weight: Tensor, _: Any, *layout: Any
) -> tuple[Tensor, None, None]:
    stride, padding, dilation, _, _, groups, _ = layout
    sides = zip(x.shape[2:], weight.shape[2:], stride, padding, dilation, strict=True)
    unreached = [(side + 2 * pad - gap * (k - 1) - 1) % step for side, k, step, pad, gap in sides]
    back = torch.conv_transpose2d(
        gradient, weight, None, stride, padding, unreached, groups, dilation
    )
    return back, None, None


def max_pool_backward(gradient: Tensor, x: Tensor, *layout: Any) -> Tensor:
    winners = layout[-1].flatten(2)
    return torch.zeros_like(x).flatten(2).scatter_add(2, winners, gradient.flatten(2)).view_as(x)


def _in_forward_terms() -> dict[Any, Any]:
    """OpenVINO knows no gradients, so Grad-CAM's are spelt out in ordinary operations."""
    known = torch.export.default_decompositions()
    steps = {op: known[op] for op in known.keys() if "backward" in str(op)}  # noqa: SIM118
    for op in (aten.log_sigmoid_forward.default, aten.logsumexp.default):
        steps[op] = known[op]
    return steps | {
        aten.convolution_backward.default: convolution_backward,
        aten.max_pool2d_with_indices_backward.default: max_pool_backward,
    }


class _Whole(nn.Module):
    """Grad-CAM and all as one module, so that torch can swap its weights for inputs."""

    def __init__(self, network: nn.Module, compute: Forward) -> None:
        super().__init__()
        self.network, self.compute = network, compute

    def forward(self, film: Tensor) -> Sequence[Tensor]:
        return self.compute(film)


def export(folder: Path, path: Path) -> None:
    forward, network, side = stored_forward(folder, torch.device("cpu"))
    layout, whole, own = layout_of(network), _Whole(network, forward), network.state_dict()

    def with_weights(film: Tensor, *weights: Tensor) -> Sequence[Tensor]:
        named = {f"network.{n}": weight for n, weight in zip(layout.names, weights, strict=True)}
        return list(torch.func.functional_call(whole, named, (film,), tie_weights=False))

    film = torch.randn(1, 1, side, side, generator=torch.Generator().manual_seed(0))
    inputs = (film, *(own[name] for name in layout.names))
    program = torch.export.export(make_fx(with_weights, _in_forward_terms())(*inputs), inputs)
    openvino = templates.quiet_openvino()
    converted = openvino.convert_model(program, input=[each.shape for each in inputs])
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        if shutil.disk_usage(scratch).free < 10**8:  # OpenVINO does not notice a full disk
            raise OSError(errno.ENOSPC, "The disk is too full", str(path.parent))
        files = [Path(scratch, name) for name in templates.PARTS[:2]]
        openvino.serialize(converted, *files)
        template = templates.Template(files[0].read_bytes(), files[1].read_bytes(), layout)
    made = graph.compiled(template.filled(template.weights(folder)))(film.numpy()).to_tuple()
    for ours, exact in zip(made, forward(film), strict=True):
        if not np.allclose(ours, exact.numpy(), rtol=0.01, atol=0.01):
            raise UnusableWeights(f"The graph of {folder} differs from PyTorch. {graph.WAY_OUT}")
    template.write(path)


def export_shipped() -> None:
    folders = [store.SCOUT, *(store.SHIPPED / name for name in store.MODELS)]
    wanted = {templates.SHIPPED / templates.name_for(folder): folder for folder in folders}
    for stale in set(templates.SHIPPED.glob("*.zip")) - set(wanted):
        stale.unlink()
    for path, folder in wanted.items():
        if not path.exists():
            export(folder, path)


if __name__ == "__main__":
    try:
        if sys.argv[1:]:
            export(Path(sys.argv[1]), templates.cached_path(Path(sys.argv[1])))
        else:
            export_shipped()
    except UnusableWeights as error:
        print(error)
        sys.exit(graph.EXPLAINED)
    except OSError as error:
        print(f"No graph can be kept ({error}). Set HF_HOME to a writable folder with free space.")
        sys.exit(graph.EXPLAINED)
