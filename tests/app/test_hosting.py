"""The page behind a password, a TLS proxy with a sub-path, a restart, and inside a frame."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect
from visitors import Browsing, give, wait_until_ready

from covid_app import sharing
from covid_app.launch import running

PASSWORD = "abcd-efgh-jkmn"
OVERLAY = "#read canvas[data-overlay=true]"
# As a Space does, this makes the frame as tall as its page.
FRAME = """<iframe src="/xray/?key={}" style="width: 1200px; height: 600px"></iframe><script>
const frame = document.querySelector("iframe");
setInterval(() => frame.style.height = frame.contentDocument.body?.scrollHeight + "px", 30)
</script>"""


@contextmanager
def proxy(upstream, folder):
    """On loopback. It strips /xray, and tells the app nothing of it."""
    key = folder / "own.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*make, "-keyout", key, "-out", key], check=True, capture_output=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/frame":
                reply = httpx.Response(200, html=FRAME.format(PASSWORD))
            elif self.path.startswith("/xray/"):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = dict(self.headers) | {
                    "x-forwarded-proto": "https",
                    "Accept-Encoding": "identity",
                }
                request = httpx.Request(
                    self.command, upstream + self.path[6:], content=body, headers=headers
                )
                reply = httpx.Response(502)
                with suppress(httpx.HTTPError), httpx.Client(timeout=30, verify=False) as client:
                    reply = client.send(request)
            else:
                reply = httpx.Response(404)
            with suppress(OSError):
                self.send_response(reply.status_code)
                for name, value in reply.headers.multi_items():
                    if name != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.content)

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(key)
        own.socket = context.wrap_socket(own.socket, server_side=True)
        threading.Thread(target=own.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{own.server_port}/"
        own.shutdown()


@pytest.fixture(scope="module")
def locked():
    with running(password=PASSWORD) as (url, _):
        yield url


def test_behind_a_tls_proxy_under_a_sub_path(browser, locked, tmp_path, png):
    with proxy(locked, tmp_path) as url, Browsing(browser, url) as browsing:
        page = browsing.new_page(query="xray/", ready=False, ignore_https_errors=True)
        expect(page.get_by_role("heading")).to_have_text("Chest X-ray reader")
        for typed in ("wrong", "Abcd efgh jkmn "):
            page.get_by_label("Password").fill(typed)
            page.get_by_role("button", name="Open").click()
        wait_until_ready(page)
        give(page, {"a.png": png})
        expect(page.locator(OVERLAY)).to_be_visible()
        # Undocumented: Gradio takes its own address from the request, which the guard corrects.
        assert page.evaluate("getComputedStyle(document.body).getPropertyValue('--primary-700')")

        framed = browsing.new_page(query="frame", ready=False, ignore_https_errors=True)
        inner = framed.frame_locator("iframe")
        inner.locator(".examples button", has_text="Example DICOM").first.click()
        expect(inner.locator(OVERLAY)).to_be_visible()
        framed.wait_for_timeout(1500)
        assert 600 < framed.locator("iframe").bounding_box()["height"] < 1400


def test_one_guests_logout_leaves_the_others_in(locked):
    guests = [httpx.Client(base_url=locked, follow_redirects=True) for _ in range(2)]
    for guest in guests:
        assert "key" not in str(guest.get(sharing.signing_in("", PASSWORD)).url)
    guests[0].get("logout")
    assert [guest.get("config").status_code for guest in guests] == [401, 200]


def test_after_a_restart_the_film_and_the_impression_are_still_there(browser, png):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Browsing(browser, f"http://127.0.0.1:{port}/") as browsing:
        with running(port=port, password=PASSWORD):
            page = browsing.new_page(query=f"?key={PASSWORD}")
            give(page, {"a.png": png})
            page.locator("#read").get_by_text("PDF report").click()
            page.locator("#read").get_by_label("Your impression").fill("Patchy")
            page.wait_for_timeout(300)
        with running(port=port, password="new") as (_, state):
            page.get_by_label("has a new password").fill("new")
            page.get_by_role("button", name="Go on").click()
            page.locator("#read").get_by_label("MKSC").check()
            for _ in range(100):
                if [s for s in state.sessions if s.current and s.current.impression == "Patchy"]:
                    break
                page.wait_for_timeout(200)
            assert [s.current.impression for s in state.sessions] == ["Patchy"]
            expect(page.locator(OVERLAY)).to_have_attribute("data-film", "a.png")


def test_the_link_for_a_local_network_holds_an_address(monkeypatch):
    def address(text):
        return [type("Address", (), {"family": socket.AF_INET, "address": text})]

    own = {
        "lo": address("127.0.0.1"),
        "docker0": address("192.0.2.1"),
        "wlan0": address("192.0.2.7"),
    }
    monkeypatch.setattr(sharing.psutil, "net_if_addrs", lambda: own)
    monkeypatch.setattr(
        sharing.psutil, "net_if_stats", lambda: dict.fromkeys(own, type("Up", (), {"isup": True}))
    )
    assert sharing.network_link("0.0.0.0", 7860) == "http://192.0.2.7:7860/"
