"""Our page and the peer's, each behind its own server, as a visitor works them in Chromium."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import processes

# Each is true once the new film's overlay is on the screen.
OUR_OVERLAY = """name => {
    const shown = document.querySelector('#read .host')
        .shadowRoot.querySelector('figure canvas');
    return shown?.dataset.film === name && shown.dataset.overlay === 'true' }"""
PEER_OVERLAY = """() => { const shown = document.querySelector('#overlay img');
    return shown?.complete && shown.src !== window.last && (window.last = shown.src) }"""


@dataclass
class OpenPage:
    page: Page
    server: psutil.Process
    painted: str

    def drop(self, film: Path) -> None:
        self.page.locator("input[type=file]").first.set_input_files(film)
        self.page.wait_for_function(self.painted, arg=film.name, timeout=120_000)

    def read_folder(self, folder: Path) -> float:
        """Gives the server's peak memory in MB."""
        self.page.get_by_role("tab", name="Worklist").click()
        self.page.locator("[name=folder]").set_input_files(folder, timeout=0)
        count, peak = self.page.locator("#count"), 0
        while not count.inner_text().endswith("not read"):
            self.page.wait_for_timeout(250)
            peak = max(peak, self.server.memory_info().rss)
        if not count.inner_text().endswith(" 0 not read"):
            raise SystemExit(f"The worklist says: {count.inner_text()}")
        return peak / 1e6


@contextmanager
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@contextmanager
def _opened(
    browser: Browser, server: AbstractContextManager[processes.Server], ready: str, painted: str
) -> Iterator[OpenPage]:
    with server as (url, process), browser.new_page() as page:
        page.goto(url)
        page.wait_for_selector(ready, state="attached")
        yield OpenPage(page, process, painted)


def ours(browser: Browser) -> AbstractContextManager[OpenPage]:
    return _opened(browser, processes.ours(), "[data-ready]", OUR_OVERLAY)


def peer(browser: Browser) -> AbstractContextManager[OpenPage]:
    server = processes.started("benchmarks.peer", "serve")
    return _opened(browser, server, "input[type=file]", PEER_OVERLAY)
