"""What a researcher calls from Python."""

import io

import films
import numpy as np
import pydicom
import pytest
import torch
from PIL import Image

from covid_app.cli import main
from covid_models import UnreadableFilm
from covid_models.runtime.graph import PRECISION, quiet_openvino


@pytest.mark.parametrize(
    "held",
    [
        lambda p: p,
        lambda p: p / 255,
        lambda p: p.astype(np.int64),
        lambda p: np.dstack([p] * 3) / np.float32(127.5) - 1,
        lambda p: torch.tensor(p)[None].expand(3, -1, -1).div(255).requires_grad_(),
        lambda p: Image.fromarray(p).convert("P"),
    ],
)
def test_a_picture_in_memory_gives_the_files_answer(held, pixels, png, model):
    assert model.predict(held(pixels)).to_dict() == model.predict(png).to_dict()


def test_a_dataset_gives_the_files_answer_and_is_left_as_it_was(pixels, model):
    data = films.dicom(films.deep(pixels), RescaleSlope=None)
    dataset = pydicom.dcmread(io.BytesIO(data))
    assert model.predict(dataset).to_dict() == model.predict(data).to_dict()
    assert "RescaleSlope" in dataset
    with pytest.raises(UnreadableFilm, match="NoneType"):
        model.predict(None)


def test_a_batch_and_a_notebook(pixels, png, model):
    batch = model.explain(torch.tensor(np.stack([pixels, pixels[:, ::-1]]))[:, None])
    assert [seen.to_dict() for seen in batch] == [
        p.to_dict() for p in model.predict([png, pixels[:, ::-1]])
    ]
    assert batch[0].label in batch[0]._repr_html_() and "<img" in batch[0]._repr_html_()


def test_the_module_and_the_onnx_file_give_predicts_probabilities(pixels, models, tmp_path):
    model, own = models[1], [pixels, pixels[30:], pixels[:, 20:]]
    batch = torch.stack([model.prepare(film) for film in own])
    expected = np.array([[*seen.probabilities.values()] for seen in model.predict(own)])
    assert model.module()(batch).softmax(1).detach().numpy() == pytest.approx(expected, abs=1e-3)
    assert model.features(pixels).shape == (1024,)
    assert main(["export", "--model", model.name, "--onnx", str(tmp_path / "m.onnx")]) == 0
    exported = quiet_openvino().compile_model(tmp_path / "m.onnx", "CPU", PRECISION)
    assert exported(batch.numpy())["probabilities"] == pytest.approx(expected, abs=1e-3)
