"""`covid-cxr export`: write a model as ONNX."""

from argparse import Namespace

from covid_app.errors import UnusableRequest
from covid_models import load
from covid_models.runtime.module import write_onnx


def run(options: Namespace) -> int:
    if options.onnx.exists():
        raise UnusableRequest(f"{options.onnx} exists already. Choose another --onnx.")
    model = load(options.model)
    write_onnx(model.module(), model.config.preparation.size, options.onnx)
    print(f"{options.onnx} gives the probabilities of: {', '.join(model.classes)}.")
    return 0
