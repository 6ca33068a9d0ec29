"""A visitor of the page: as its script's requests, or in a real browser."""

import csv
import io
import secrets
from urllib.parse import quote

import httpx
import numpy as np
from PIL import Image


class Visitor(httpx.Client):
    def __init__(self, url, cookies=None):
        self.secret = secrets.token_hex(16)
        super().__init__(
            base_url=f"{url}cxr/", timeout=120, headers={"x-visit": self.secret}, cookies=cookies
        )
        self.get("session")

    def send_file(self, data, name="a.png", tab="read"):
        return self.post(
            "files", params={"tab": tab}, content=data, headers={"x-name": quote(name)}
        )


class Browsing:
    def __init__(self, browser, url):
        self.browser, self.url, self.contexts, self.faults = browser, url, [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for context in self.contexts:
            context.close()
        assert self.faults == []

    def new_page(self, tab=None, query="", ready=True, size=(1366, 768), **options):
        def note(request):
            if not request.url.startswith((self.url.rstrip("/"), "blob:", "data:")):
                self.faults.append(request.url)

        viewport = dict(zip(("width", "height"), size, strict=True))
        self.contexts.append(self.browser.new_context(viewport=viewport, **options))
        page = self.contexts[-1].new_page()
        page.on("pageerror", self.faults.append)
        page.on("request", note)
        page.goto(self.url + query)
        if ready:
            wait_until_ready(page)
        if tab:
            open_tab(page, tab)
        return page


def wait_until_ready(page):
    page.wait_for_selector("[data-ready]", state="attached")


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def give(page, named):
    files = [{"name": name, "mimeType": "", "buffer": data} for name, data in named.items()]
    page.locator("#drop-zone [name=files]").set_input_files(files)


def choose(page, within, label, option):
    page.locator(within).get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def rows_of(data):
    return list(csv.DictReader(data.decode("utf-8-sig").splitlines()))


def shown(canvas):
    canvas.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    data = canvas.evaluate("async c => [...await (await fetch(c.toDataURL())).bytes()]")
    return np.asarray(Image.open(io.BytesIO(bytes(data))).convert("RGBA")).astype(int)
