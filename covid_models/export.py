"""Make a weights folder's OpenVINO graph: `python -m covid_models.export FOLDER`.

It has a process of its own, since tracing is not thread-safe and torch is large.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.fx.experimental.proxy_tensor import make_fx

from covid_models import runtime
from covid_models.errors import UnusableWeights
from covid_models.files import replacing
from covid_models.passes import stored_pass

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


def _in_forward_terms() -> dict[Any, Any]:
    """OpenVINO knows no gradients, so Grad-CAM's are spelt out in ordinary operations."""
    steps = {op: plain for op, plain in decomposition_table.items() if "backward" in str(op)}
    for op in (aten.log_sigmoid_forward.default, aten.logsumexp.default):
        steps[op] = decomposition_table[op]
    return steps | {aten.convolution_backward.default: convolution_backward}


def export(folder: Path) -> None:
    openvino, path = runtime.quiet_openvino(), runtime.graph_path(folder)
    run, side = stored_pass(folder, torch.device("cpu"))
    film = torch.randn(1, 1, side, side, generator=torch.Generator().manual_seed(0))
    program = torch.export.export(make_fx(run, _in_forward_terms())(film), (film,))
    graph = openvino.convert_model(program, input=[film.shape])
    made = openvino.compile_model(graph, "CPU", runtime.PRECISION)(film.numpy()).to_tuple()
    pairs = zip(made, run(film), strict=True)
    if not all(np.allclose(ours, exact.numpy(), rtol=0.01, atol=0.01) for ours, exact in pairs):
        raise UnusableWeights(f"The graph of {folder} differs from PyTorch. {runtime.WAY_OUT}")
    # The .xml says that a graph is there, so it comes last.
    with replacing(path) as layers, replacing(path.with_suffix(".bin")) as numbers:
        openvino.serialize(graph, layers, numbers)


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]))
    except UnusableWeights as error:
        print(error)
        sys.exit(2)
    except OSError as error:
        print(f"No graph can be kept ({error}). Set HF_HOME to a folder that can be written.")
        sys.exit(2)
