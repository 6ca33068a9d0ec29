import hashlib
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import films
import httpx
import pytest
from gradio_client import Client, handle_file

from covid_app import launch
from covid_app.examples import Example, Examples, download_all, published_cases
from covid_app.server import queue, registry
from covid_eval.csv_io import write_table
from covid_models import UnusableWeights
from covid_models.storage import store


@pytest.fixture
def publisher(png):
    """A loopback server of our own, which notes each request."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.end_headers()
            self.wfile.write(png)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{own.server_port}", asked, own
        own.shutdown()


def stored(state):
    return [path for path in state.folder.rglob("*") if path.is_file() and path.name != "lock"]


def test_a_visitor_cannot_reach_anothers_film(new_visitor, png):
    owner, other = new_visitor(), new_visitor()
    path = f"films/{owner.send_file(png).json()['film']}/preview"
    assert other.get(path).status_code == 404
    reply = owner.get(path)
    assert (reply.status_code, reply.headers["cache-control"]) == (200, "no-store")


def test_a_visit_keeps_pixels_alone_and_nothing_once_it_ends(server, new_visitor, pixels):
    visitor, state, before = new_visitor(), server[1], set(stored(server[1]))
    data = films.dicom(pixels, AccessionNumber="Zyxwv")
    assert films.PATIENT_ID not in visitor.send_file(data, "Zyxwv.dcm").text
    kept = set(stored(state)) - before
    assert kept and not any(b"Zyxwv" in path.read_bytes() + bytes(path) for path in kept)
    assert state.folder.stat().st_mode & 0o077 == 0
    visitor.delete("session")
    assert state.sessions[visitor.secret].expires < time.monotonic() + 120 - launch.SWEEP_SECONDS
    state.sessions[visitor.secret].expires = 0
    state.sessions.expire()
    assert not any(path.exists() for path in kept) and visitor.send_file(data).status_code == 410
    visitor.get("session")


def test_a_visit_has_a_quota(new_visitor, png, monkeypatch):
    monkeypatch.setattr("covid_app.server.films.MAX_FILMS", 1)
    visitor = new_visitor()
    assert visitor.send_file(png).json()["film"]
    assert "store is full" in visitor.send_file(png, "b.png").json()["reason"]


def test_a_visitor_cannot_name_a_folder(server, png):
    folder = server[1].models.folders["mksc"]
    reply = httpx.post(f"{server[0]}api/predict", params={"model": str(folder)}, content=png)
    assert reply.status_code == 400 and "No such model" in reply.text


def test_a_model_that_cannot_load_is_tried_again_only_after_a_while(model, monkeypatch):
    offered, tried = registry.ModelRegistry([]), []

    def load_at_the_second_try(name):
        tried.append(name)
        if len(tried) == 1:
            raise UnusableWeights("No network.")
        return model

    monkeypatch.setattr(registry, "load", load_at_the_second_try)
    for _ in range(3):
        with pytest.raises(UnusableWeights, match="No network"):
            offered["vgg16"]
    monkeypatch.setattr(registry, "RETRY_SECONDS", 0)
    assert offered["vgg16"] is model and tried == ["vgg16"] * 2


def test_the_api_with_plain_posts(server, png, model, models):
    def post(path, data):
        return httpx.post(f"{server[0]}api/{path}", content=data, timeout=120)

    assert post("predict", png).json()["models"] == {"dam-net": model.predict(png).to_dict()}
    compared = post("compare", png).json()
    assert len(compared["models"]) == len(models) and "consensus" in compared
    refused = post("predict", films.noise())
    assert (refused.status_code, refused.json()["status"]) == (422, "refused")
    assert post("predict", bytes(10**8 + 1)).status_code == 413


def test_the_api_with_gradio_client(server, tmp_path, png, models):
    (tmp_path / "film.png").write_bytes(png)
    client, film = Client(server[0], verbose=False), handle_file(tmp_path / "film.png")
    answer = client.predict(film, "mksc", api_name="/predict")
    assert answer["models"] == {"mksc": models[1].predict(png).to_dict()}
    assert "consensus" in client.predict(film, api_name="/compare")
    client.close()
    assert not list((server[1].folder / "uploads").rglob("*"))


def test_an_upload_is_never_served_back(server, png):
    url, state = server
    (path,) = httpx.post(f"{url}gradio_api/upload", files={"files": ("Zyxwv.png", png)}).json()
    assert "Zyxwv" not in path
    for route in (f"gradio_api/file={path}", f"gradio_api/file/{path}", "gradio_api/deep_link"):
        assert httpx.get(url + route).status_code == 404
    state.uploads.discard(path)


def test_no_url_is_fetched_on_a_visitors_word(server, publisher):
    address, asked, _ = publisher
    film = {"path": f"{address}/a.png", "meta": {"_type": "gradio.FileData"}}
    for route in ("queue/join", "call/predict", "api/predict", "run/predict"):
        body = {"data": [film, "dam-net"], "fn_index": 0, "session_hash": "a"}
        assert httpx.post(f"{server[0]}gradio_api/{route}", json=body).status_code in (400, 404)
    for route in ("file", "proxy"):
        assert httpx.get(f"{server[0]}gradio_api/{route}={address}/a.png").status_code == 404
    assert asked == []


def test_cases_are_verified_and_one_failure_costs_that_case_alone(publisher, png, tmp_path):
    address, asked, own = publisher
    good = hashlib.sha256(png).hexdigest()
    listed = {"gone": good, "swapped": "0" * 64, "fine": good, "later": good}
    cases = [
        Example(n, tmp_path / n, url=f"{address}/{n}", sha256=sha) for n, sha in listed.items()
    ]
    failed = download_all(cases[:3])
    assert "404" in failed["gone"] and "SHA-256" in failed["swapped"] and len(asked) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["fine"]
    own.shutdown()
    own.server_close()
    assert download_all(cases[2:]) == {
        "later": "Its publisher cannot be reached: is there a network?"
    }


def test_the_published_cases_are_credited_and_their_order_tells_nothing():
    cases = published_cases()
    assert len(cases) == 25 and len({case.label for case in cases[:5]}) > 1
    assert all(c.url.startswith("https://") and c.credit and len(c.sha256) == 64 for c in cases)


def test_a_folder_of_examples_offers_films_only(tmp_path, png):
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "README.txt").write_text("hello")
    offered = Examples(tmp_path)
    assert [example.name for example in offered.all if example.path.parent == tmp_path] == ["a.png"]
    assert offered.thumbnail(len(offered.all) - 1).startswith(b"\xff\xd8")


def test_a_lecturers_patient_is_not_merged_with_a_published_one(tmp_path, png):
    published = Examples().longest_series()
    assert len(published) == 5 and all(case.url for case in published)
    (tmp_path / "a.png").write_bytes(png)
    rows = [["a.png", "covid", published[0].patient, day] for day in range(5)]
    write_table(tmp_path / "cases.csv", ["file", "label", "patient", "day"], rows)
    own = Examples(sheet=tmp_path / "cases.csv").longest_series()
    assert [case.path.name for case in own] == ["a.png"] * 5


def test_the_pages_config_holds_no_function_for_gradio_to_copy_with_each_load(server):
    components = server[1].blocks.config["components"]
    assert [name for c in components for name, value in c["props"].items() if callable(value)] == []


def test_two_calibrations_of_one_folder_are_both_offered(tmp_path):
    folders = [shutil.copytree(store.SHIPPED / "mksc", tmp_path / side / "own") for side in "ab"]
    config = store.read_config(folders[1])
    config["calibration"]["shift"][0] += 1
    store.write_config(folders[1], config)
    assert len(registry.ModelRegistry([*map(str, folders), str(folders[0])]).folders) == 6


def test_visitors_at_once_each_get_their_own_answer(server, new_visitor, pixels, model):
    own = [films.picture(pixels[4 * n :, : 512 - 3 * n]) for n in range(6)]
    expected = [model.predict(data).to_dict()["probabilities"] for data in own]
    assert len({str(answer) for answer in expected}) == len(own)

    def read(data):
        visitor = new_visitor()
        visitor.send_file(data)
        (reading,) = server[1].sessions[visitor.secret].current.readings.values()
        return reading.to_dict()["probabilities"]

    with ThreadPoolExecutor(len(own)) as pool:
        assert list(pool.map(read, own)) == expected


def test_past_the_queue_a_visitor_is_told_to_wait(new_visitor, png, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITING", 0)
    reply = new_visitor().send_file(png)
    assert reply.status_code == 503 and "wait" in reply.json()["reason"]
