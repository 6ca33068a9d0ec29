"""VGG-16's first download, from a stand-in on loopback."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from safetensors.torch import save

from covid_models import UnusableWeights
from covid_models.networks import NETWORKS
from covid_models.storage import imagenet, tensors


@pytest.fixture
def hub(tmp_path, monkeypatch):
    source = NETWORKS["vgg16"].build(3).trunk.state_dict()
    data = save({f"features.{name}": tensor for name, tensor in source.items()})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.send_response(403 if own.fault == "refused" else 206)
            self.send_header("Content-Length", last + 1 - first)
            self.end_headers()
            cut = own.fault == "cut off" and first > 10**6
            self.wfile.write(data[first : first + 9 if cut else last + 1])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, daemon=True).start()
        own.fault, own.source = "", source
        monkeypatch.setattr(imagenet, "cache_folder", lambda: tmp_path)
        url = f"http://127.0.0.1:{own.server_port}/file"
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_: url)
        yield own
        own.shutdown()


def test_a_failed_download_leaves_nothing_and_a_damaged_copy_is_fetched_anew(hub, tmp_path):
    network = NETWORKS["vgg16"].build(3)
    for hub.fault in ("refused", "cut off"):
        with pytest.raises(UnusableWeights, match="covid-cxr fetch"):
            tensors.load_imagenet(network)
        assert not list(tmp_path.iterdir())
    hub.fault = ""
    for _ in range(2):
        tensors.load_imagenet(network)
        assert all(tensor.equal(hub.source[k]) for k, tensor in network.trunk.state_dict().items())
        path = imagenet.cached_path(network.imagenet)
        path.write_bytes(path.read_bytes()[:-4] + b"oops")
