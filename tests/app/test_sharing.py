import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import films
import httpx
import pytest
from gradio import networking
from gradio_client import Client, handle_file
from visitors import Visitor

from covid_app import sharing

ROOT = Path(__file__).parents[2]
# The app, with a tunnel that is only pretended: no test reaches beyond this machine.
WITH_TUNNEL = """
import runpy
from covid_app import sharing
sharing.open_tunnel = lambda host, port: "https://example.invalid"
runpy.run_path("app.py", run_name="__main__")
"""


# A proxy on this machine that answers nothing. The server must start all the same.
DEAD_PROXY = {"http_proxy": "http://127.0.0.1:9", "no_proxy": "", "NO_PROXY": ""}


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, until="The page is at"):
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONUTF8": "1"} | DEAD_PROXY,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        started.append(process)
        printed = ""
        while until not in printed:
            printed += (line := process.stdout.readline())
            assert line, printed
        return process, re.search(r"http://\S+", printed)[0], printed

    yield start
    for process in started:
        process.kill()


def upload(url, data, cookies=None):
    with closing(Visitor(url, cookies)) as visitor:
        return visitor.send_file(data, "Zyxwv.dcm").json()["film"]


def test_a_shared_page_has_a_password_logs_nothing_and_cleans_up(start, tmp_path, pixels):
    process, url, printed = start("-c", WITH_TUNNEL, "--share", until="Password: ")
    assert "https://example.invalid" in printed and "█" in printed
    login = {"username": sharing.USER, "password": printed.split("Password: ")[1].strip()}
    data = films.dicom(pixels, StudyDate="Zyxwv")
    with httpx.Client(base_url=url, timeout=60) as client:
        for route in ("cxr/files", "gradio_api/run/predict", "api/predict", "gradio_api/upload"):
            assert client.post(route, content=data).status_code == 401
        assert client.post("login", data=login | {"password": "guess"}).status_code == 400
        client.post("login", data=login)
        assert upload(url, data, client.cookies)
        assert client.post("api/predict", content=data[:900]).status_code == 422
    (tmp_path / "Zyxwv.dcm").write_bytes(data)
    api = Client(url, auth=tuple(login.values()), verbose=False)
    assert api.predict(handle_file(tmp_path / "Zyxwv.dcm"), api_name="/predict")["status"] == "ok"
    api.close()
    assert list(tmp_path.rglob("*.preview"))
    process.send_signal(signal.SIGTERM)
    log = process.communicate(timeout=60)[0]
    assert "Zyxwv" not in log and films.PATIENT_ID not in log
    assert process.returncode == 0 and not list(tmp_path.glob("covid-cxr-*"))


def test_the_next_start_clears_what_a_crash_left(start, tmp_path, png):
    process, url, printed = start("app.py")
    assert url.startswith("http://127.0.0.1:") and "Password" not in printed
    upload(url, png)
    process.kill()
    process.wait()
    assert list(tmp_path.rglob("*.preview"))
    start("-m", "covid_app", "serve")
    assert not list(tmp_path.rglob("*.preview"))


def test_with_no_tunnel_it_says_why(monkeypatch, capsys):
    def fail(*_):
        raise ValueError("the tunnel server is out of reach")

    monkeypatch.setattr(networking, "setup_tunnel", fail)
    assert sharing.open_tunnel("127.0.0.1", 7860) is None
    assert re.search("out of reach.*served locally", capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize(
    ("host", "share", "public", "locked"),
    [
        ("127.0.0.1", False, False, False),
        ("localhost", False, False, False),
        ("[::1]", False, False, False),
        ("127.0.0.1", True, False, True),
        ("0.0.0.0", False, False, True),
        ("ward-pc", False, False, True),
        ("0.0.0.0", True, True, False),
    ],
)
def test_beyond_loopback_there_is_a_password_unless_it_is_waived(host, share, public, locked):
    assert bool(sharing.password_for(host, share, public)) == locked
