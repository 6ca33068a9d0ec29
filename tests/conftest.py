import io
import shutil
from pathlib import Path

import httpx
import pytest
from films import CHEST
from hypothesis import settings
from PIL import Image

import covid_models
from covid_app.serve import running
from covid_models.film import read_film
from covid_models.pixels import shrink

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
    return shrink(read_film(CHEST).pixels, 512)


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
def server():
    with running() as (url, room):
        yield url, room


@pytest.fixture
def new_visitor(server):
    clients = []

    def begin():
        client = httpx.Client(base_url=f"{server[0]}cxr/", timeout=120)
        client.headers["x-visit"] = client.post("visit").json()["secret"]
        clients.append(client)
        return client

    yield begin
    for client in clients:
        client.delete("visit")
        client.close()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
