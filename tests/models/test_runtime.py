import locale
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import films
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from covid_models import UnusableWeights, find_chest, load
from covid_models.imaging.film import Film, check_size
from covid_models.runtime import graph, lanes, templates
from covid_models.runtime.device import best_device
from covid_models.runtime.export import convolution_backward
from covid_models.scout import load_detector
from covid_models.storage import store
from covid_models.storage.files import read_parts


def test_the_fast_path_gives_the_references_answers(models, pixels, monkeypatch):
    chest = find_chest(Film(pixels))
    monkeypatch.setenv("COVID_CXR_RUNTIME", "torch")
    reference = load_detector(store.SCOUT).find(Film(pixels))
    assert np.allclose(chest.masks, reference.masks, atol=0.01)
    for model in models:
        fast, slow = model.explain(chest), load(model.name).explain(chest)
        assert fast.probabilities == pytest.approx(slow.probabilities, abs=1e-3)
        assert fast.abnormal == pytest.approx(slow.abnormal, abs=1e-3)
        assert all(np.allclose(fast.grids[k], slow.grids[k], atol=0.01) for k in slow.grids)


def test_films_read_side_by_side_each_get_their_own_answer(model, pixels):
    @lanes.among_many()
    def read(chest):
        return model.predict(chest).probabilities

    chests = [find_chest(Film(pixels[4 * n :, 3 * n :])) for n in range(8)]
    alone = [model.predict(chest).probabilities for chest in chests]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(read, chests)) == [pytest.approx(p, abs=1e-4) for p in alone]


def test_huge_films_take_turns_and_others_do_not_wait_for_them():
    decoding, may_end = threading.Semaphore(0), threading.Event()

    @lanes.among_many()
    def read(side):
        check_size(side, side)
        check_size(side, side)  # a job may decode more than once
        decoding.release()
        return side < 8000 or may_end.wait(30)

    with ThreadPoolExecutor(3) as threads:
        huge = [threads.submit(read, 8400) for _ in range(2)]
        assert decoding.acquire(timeout=30) and not decoding.acquire(timeout=0.3)
        assert threads.submit(read, 3000).result(30)
        may_end.set()
        assert all(each.result(30) for each in huge)


def test_models_loaded_side_by_side_leave_the_locale_as_it_was():
    before = locale.setlocale(locale.LC_ALL)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(load, ["lw-covidnet", "mksc", "dam-net"] * 2))
    assert locale.setlocale(locale.LC_ALL) == before


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU is driven by torch")
def test_even_the_first_reading_loads_no_torch_and_sends_no_telemetry(tmp_path):
    script = (
        "import sys, covid_models; covid_models.load().explain(sys.argv[1]).overlay();"
        "from openvino_telemetry import Telemetry;"
        "print('torch' in sys.modules, Telemetry().consent)"
    )
    empty = os.environ | {"HF_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script, films.CHEST], capture_output=True, env=empty
    )
    assert done.stdout.split() == [b"False", b"False"] and b"Preparing" not in done.stderr


def test_the_shipped_templates_are_those_of_the_shipped_code():
    wanted = {templates.name_for(store.SHIPPED / name) for name in (*store.MODELS, "scout")}
    held = {path.name for path in templates.SHIPPED.iterdir()}
    assert held == wanted, "Run: python -m covid_models.runtime.export"


def test_a_graph_follows_the_network_but_not_its_figures_or_calibration(tmp_path):
    shipped = store.SHIPPED / "lw-covidnet"
    folder = shutil.copytree(shipped, tmp_path / "own")
    config = store.read_config(folder)
    store.write_config(folder, config | {"figures": {}, "calibration": {}})
    assert graph.compiled_path(folder, 1) == graph.compiled_path(shipped, 1)
    store.write_config(folder, config | {"pooling": "mean"})
    assert graph.compiled_path(folder, 1) != graph.compiled_path(shipped, 1)
    store.write_config(folder, config)
    (folder / store.TENSORS).write_bytes(b"other weights")
    assert graph.compiled_path(folder, 1) != graph.compiled_path(shipped, 1)
    assert templates.name_for(folder) == templates.name_for(shipped)


def test_a_damaged_cache_is_made_anew(tmp_path, png, monkeypatch):
    chest = find_chest(png)
    monkeypatch.setattr(templates, "cache_folder", lambda: tmp_path)
    expected = load("lw-covidnet").predict(chest).probabilities
    path = graph.compiled_path(store.SHIPPED / "lw-covidnet", 1)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x40
    path.write_bytes(data)
    assert load("lw-covidnet").predict(chest).probabilities == pytest.approx(expected)
    assert read_parts(path, graph.COMPILED)


@pytest.mark.parametrize(("status", "said"), [(-9, ""), (1, "MemoryError"), (1, "std::bad_alloc")])
def test_an_export_without_memory_says_so(status, said, tmp_path, monkeypatch):
    monkeypatch.setattr(templates, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(templates, "SHIPPED", tmp_path)
    done = subprocess.CompletedProcess([], status, "", said)
    monkeypatch.setattr(graph.subprocess, "run", lambda *_, **__: done)
    with pytest.raises(UnusableWeights, match="too little free memory"):
        load("lw-covidnet")


def test_the_first_inference_is_made_before_any_thread_can_share_the_graph(monkeypatch):
    request, locked = graph.quiet_openvino().InferRequest, []
    infer = request.infer
    monkeypatch.setattr(
        request, "infer", lambda *given: (locked.append(graph._loading.locked()), infer(*given))
    )
    load("lw-covidnet")
    assert locked == [True]


def test_a_gpu_that_torch_cannot_drive_is_passed_over(monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert best_device.__wrapped__().type == "cpu" and "no kernel" in capsys.readouterr().err


@given(*[st.integers(1, 3)] * 3, st.integers(0, 2), st.integers(7, 10), st.sampled_from([1, 2]))
def test_a_convolutions_gradient_is_spelt_out_rightly(kernel, stride, gap, padding, side, groups):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(4, 6, kernel, stride, padding, gap, groups)
    x = torch.randn(1, 4, side, side + 1, requires_grad=True)
    gradient = torch.randn_like(y := layer(x))
    layout = layer.stride, layer.padding, layer.dilation, False, (0, 0), groups, None
    ours = convolution_backward(gradient, x, layer.weight, None, *layout)[0]
    assert torch.allclose(ours, torch.autograd.grad(y, x, gradient)[0], atol=1e-5)
