import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import films
import httpx
import pytest
from gradio_client import Client, handle_file

from covid_app.examples import Sample, published_samples
from covid_app.server import queue, registry, sessions
from covid_models import UnusableWeights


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
    film = owner.post("films", content=png).json()["id"]
    for method, path in [
        ("GET", "picture/preview"),
        ("GET", "reading?model=dam-net"),
        ("GET", "consensus?model=dam-net&model=mksc"),
        ("POST", "report?model=dam-net"),
    ]:
        assert other.request(method, f"films/{film}/{path}").status_code == 404
        other.delete(f"films/{film}")
        reply = owner.request(method, f"films/{film}/{path}")
        assert (reply.status_code, reply.headers["cache-control"]) == (200, "no-store")


def test_a_visit_keeps_pixels_alone_and_nothing_once_it_ends(server, new_visitor, pixels):
    visitor, before = new_visitor(), set(stored(server[1]))
    data = films.dicom(pixels)
    assert films.PATIENT_ID not in visitor.post("films", content=data).text
    kept = set(stored(server[1])) - before
    assert kept and not any(b"Zyxwv" in path.read_bytes() for path in kept)
    assert server[1].folder.stat().st_mode & 0o077 == 0
    visitor.delete("visit")
    assert not any(path.exists() for path in kept)
    assert visitor.post("films", content=data).status_code == 410


def test_an_idle_visit_expires(server, new_visitor, png, monkeypatch):
    new_visitor().post("films", content=png)
    assert stored(server[1])
    monkeypatch.setattr(sessions, "IDLE_SECONDS", -1)
    server[1].sessions.expire()
    assert not stored(server[1])


def test_a_visit_has_a_quota(new_visitor, png, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_FILMS", 1)
    visitor = new_visitor()
    first = visitor.post("films", content=png).json()["id"]
    assert "store is full" in visitor.post("films", content=png).json()["reason"]
    visitor.delete(f"films/{first}")
    assert visitor.post("films", content=png).json()["status"] == "ok"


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


def test_samples_are_verified_and_one_failure_stops_nothing(
    server, new_visitor, publisher, png, monkeypatch
):
    address, asked, own = publisher
    good = hashlib.sha256(png).hexdigest()
    listed = [("gone", good), ("swapped", "0" * 64), ("fine", good), ("later", good)]
    samples = [Sample("covid", "CC0", "us", f"{address}/{name}", sha) for name, sha in listed]
    monkeypatch.setattr(server[1], "samples", samples)
    visitor = new_visitor()
    assert len(visitor.get("setup").json()["samples"]) == 4 and asked == []
    gone, swapped, fine = (visitor.post(f"samples/{n}").json() for n in range(3))
    assert "404" in gone["reason"] and "SHA-256" in swapped["reason"] and fine["status"] == "ok"
    own.shutdown()
    own.server_close()
    assert "is there a network" in visitor.post("samples/3").json()["reason"]


def test_the_listed_samples_are_credited():
    samples = published_samples()
    assert len(samples) == 6
    assert all(s.url.startswith("https://") and s.credit and len(s.sha256) == 64 for s in samples)


def test_visitors_at_once_each_get_their_own_answer(new_visitor, pixels, model):
    own = [films.picture(pixels[4 * n :, : 512 - 3 * n]) for n in range(6)]
    expected = [model.predict(data).to_dict()["probabilities"] for data in own]
    assert len({str(answer) for answer in expected}) == len(own)

    def read(data):
        visitor = new_visitor()
        film = visitor.post("films", content=data).json()["id"]
        return visitor.get(f"films/{film}/reading?model=dam-net").json()["probabilities"]

    with ThreadPoolExecutor(len(own)) as pool:
        assert list(pool.map(read, own)) == expected


def test_past_the_queue_a_visitor_is_told_to_wait(new_visitor, png, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITING", 0)
    reply = new_visitor().post("films", content=png)
    assert reply.status_code == 503 and "wait" in reply.json()["reason"]
