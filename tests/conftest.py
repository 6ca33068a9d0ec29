import io
import shutil
from pathlib import Path

import films
import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from quick import fit_quickly
from visitors import Browsing, Visitor

import covid_models
from covid_app.launch import running
from covid_models.imaging.geometry import shrink
from covid_models.imaging.reader import read_film
from train.data import duplicates
from train.data.augment import as_bytes

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpus():
    folder = Path(__file__).parents[2] / "shared" / "cxr"
    if not folder.is_dir():
        pytest.skip("the film corpus is not in ../shared/cxr")
    return folder


@pytest.fixture(scope="session")
def pixels():
    """A real, non-square chest film."""
    return shrink(read_film(films.CHEST).pixels, 512)


@pytest.fixture(scope="session")
def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


@pytest.fixture(scope="session")
def model():
    return covid_models.load()


@pytest.fixture(scope="session")
def models():
    try:
        return [covid_models.load(name) for name in covid_models.MODELS]
    except covid_models.UnusableWeights as error:
        if "huggingface.co" not in str(error):
            raise
        pytest.skip("VGG-16's ImageNet layers cannot be fetched")


@pytest.fixture(scope="session")
def cases(tmp_path_factory, pixels):
    """A lecturer's sheet, whose file names give the answers away."""
    folder = tmp_path_factory.mktemp("cases")
    for number, name in enumerate(["zebra-covid", "zebra-normal"]):
        (folder / f"{name}.png").write_bytes(films.picture(pixels[10 * number :]))
    rows = ["file,label,note,box", "zebra-covid.png,COVID-19,Zebra <b>note</b>,0 0 1 1"]
    (folder / "cases.csv").write_text("\n".join([*rows, "zebra-normal.png,normal,,"]))
    return folder / "cases.csv"


@pytest.fixture(scope="session")
def server(cases):
    with running(cases=cases) as (url, state):
        yield url, state


@pytest.fixture
def new_visitor(server):
    clients = []

    def begin():
        clients.append(Visitor(server[0]))
        return clients[-1]

    yield begin
    for client in clients:
        server[1].sessions[client.secret].expires = 0
        client.close()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def new_page(browser, server, models):
    """Each page is a browser of its own. Any script error or outside request fails the test."""
    with Browsing(browser, server[0]) as browsing:
        yield browsing.new_page


@pytest.fixture(scope="session")
def data(tmp_path_factory, pixels):
    """One real film, with a made-up shadow in a different place for each disease."""
    folder, small = tmp_path_factory.mktemp("data"), shrink(pixels)
    rows, columns = np.indices(small.shape)
    lines = ["image,label,split,source,group,lesions"]
    for split in ("train", "val", "test"):
        for label, height in [("normal", -99), ("pneumonia", 70), ("covid", 150), ("other", 30)]:
            for number, source in enumerate(["north", "south"]):
                name = f"={split}-{label}-{number}"
                shadow = np.exp(-((rows - height) ** 2 + (columns - 70 - number) ** 2) / 900)
                film = as_bytes(small + 70 * shadow)
                film[100, 100] = len(lines)  # or evaluation would know the healthy ones as one film
                (folder / f"{name}.png").write_bytes(films.picture(film))
                (folder / f"{name}-mask.png").write_bytes(films.picture(shadow > 0.4))
                mask = f"{name}-mask.png" if label == "covid" else ""
                lines.append(f"{name}.png,{label},{split},{source},{name},{mask}")
    (folder / "noise.png").write_bytes(films.noise())
    lines += ["noise.png,covid,test,north,noise,", "absent.png,normal,test,north,absent,"]
    (folder / "manifest.csv").write_text("\n".join(lines), encoding="utf-8-sig")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duplicates, "ALIKE", 2.0)  # or these would all count as one film
        patch.setenv("COVID_CXR_TRAIN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert fit_quickly(data, folder) == 0
    return folder
