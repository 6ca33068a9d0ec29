"""Make a weights folder's OpenVINO graph: `python -m covid_models.runtime.export FOLDER`.

It has a process of its own, since tracing is not thread-safe and torch is large.
"""

import errno
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from covid_models.errors import UnusableWeights
from covid_models.runtime import graph
from covid_models.runtime.inference import stored_forward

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


def export(folder: Path) -> None:
    openvino, path = graph.quiet_openvino(), graph.graph_path(folder)
    forward, side = stored_forward(folder, torch.device("cpu"))
    film = torch.randn(1, 1, side, side, generator=torch.Generator().manual_seed(0))
    program = torch.export.export(make_fx(forward, _in_forward_terms())(film), (film,))
    converted = openvino.convert_model(program, input=[film.shape])
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        # OpenVINO does not notice a full disk.
        size = sum(op.get_byte_size() for op in converted.get_ops() if hasattr(op, "get_byte_size"))
        if shutil.disk_usage(scratch).free < size + 10**7:
            raise OSError(errno.ENOSPC, "The disk is too full", str(path.parent))
        files = [Path(scratch, name) for name in (graph.LAYERS, graph.NUMBERS)]
        openvino.serialize(converted, *files)
        layers, numbers = (file.read_bytes() for file in files)
    made = graph.compiled(layers, numbers)(film.numpy()).to_tuple()
    for ours, exact in zip(made, forward(film), strict=True):
        if not np.allclose(ours, exact.numpy(), rtol=0.01, atol=0.01):
            raise UnusableWeights(f"The graph of {folder} differs from PyTorch. {graph.WAY_OUT}")
    graph.write_parts(path, {graph.LAYERS: layers, graph.NUMBERS: numbers})


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]))
    except UnusableWeights as error:
        print(error)
        sys.exit(graph.EXPLAINED)
    except OSError as error:
        print(f"No graph can be kept ({error}). Set HF_HOME to a writable folder with free space.")
        sys.exit(graph.EXPLAINED)
