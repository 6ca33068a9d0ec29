"""All that one open page has on the server. The page itself keeps nothing but a secret."""

import asyncio
import hashlib
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from covid_app.errors import UnusableRequest
from covid_app.server.archive import Archive
from covid_app.server.films import Entry, FilmStore
from covid_eval.validation.labels import Sheet
from covid_eval.validation.matching import Item
from covid_models import MODELS
from covid_models.model import Model

MAX_SESSIONS = 500
SERVER_BYTES = 20 * 10**9
IDLE_SECONDS = 30 * 60  # for a page that was not closed, as on a phone that sleeps
CLOSED_SECONDS = 100  # long enough for a reload or Back, and swept within two minutes
SHORTEST_SECRET = 32


@dataclass(eq=False)
class FilmList:
    entries: dict[str, Entry] = field(default_factory=dict)
    models: list[str] = field(default_factory=lambda: [MODELS[0]])  # that read every entry
    backlog: deque[Entry] = field(default_factory=deque)  # entries that may lack a reading
    frontals: dict[str, Item] = field(default_factory=dict)  # the one that stands for each study

    def films(self) -> list[Entry]:
        return [entry for entry in list(self.entries.values()) if entry.status == "ok"]


@dataclass(eq=False)
class OpenZip:
    name: str
    archive: Archive
    to: FilmList
    unread: deque[int]


class Session:
    def __init__(self, secret: str, folder: Path) -> None:
        self._secret, self.store = secret, FilmStore(folder)
        self.lock = threading.RLock()
        self.expires = time.monotonic() + IDLE_SECONDS
        self.epoch = secrets.token_hex(4)  # by which a page sees that the server has forgotten it
        # Films
        self.worklist, self.timeline = FilmList(), FilmList()
        self.current: Entry | None = None
        self.current_models: list[str] = [MODELS[0]]
        self.sheet: Sheet | None = None
        self.zips: list[OpenZip] = []
        self.unsent = 0  # files that the page has yet to upload
        self.reading = 0  # jobs in the queue
        self.paused = False
        self.opened_with: list[str] = []  # the models of the list that the film was opened from
        # Models
        self.own_models: dict[str, Model] = {}  # calibrated on this visitor's films
        self.unavailable: dict[str, str] = {}  # why a model cannot be loaded
        # The page
        self.tab, self.notice = "read", ""
        self.tab_on_page = ""  # differs from `tab` until the page has been told to switch
        self.choices: dict[int, Any] = {}  # each control's value, for a reload
        self.tab_states: dict[object, Any] = {}
        self.pages: dict[str, Any] = {}  # what each load of the page was last sent
        self.download: tuple[str, bytes] | None = None
        self.version = 0
        self._loop, self._changed = asyncio.get_running_loop(), asyncio.Event()

    @property
    def size(self) -> int:
        return self.store.size + sum(zipped.archive.size for zipped in self.zips)

    @property
    def waiting(self) -> int:
        """How many files and films are still to be read."""
        backlog = len(self.worklist.backlog) + len(self.timeline.backlog)
        return self.unsent + self.reading + backlog + sum(len(z.unread) for z in self.zips)

    def id_of(self, to: FilmList, name: str, data: bytes) -> str:
        digest = hashlib.sha256(ascii([self._secret, to is self.timeline, name]).encode())
        digest.update(data)
        return digest.hexdigest()[:32]

    def changed(self) -> None:
        """Have the page show the session anew. Any thread may call this."""
        self.version += 1
        with suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._changed.set)

    async def change_since(self, version: int, seconds: float) -> None:
        self._changed.clear()
        if version == self.version:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)

    def remove(self, films: FilmList, entry: Entry) -> None:
        with self.lock:
            films.entries.pop(entry.id, None)
            if films.frontals.get(entry.study.id) is entry:
                del films.frontals[entry.study.id]
            if self.current is entry:
                self.current = None
        self.store.forget(entry.id)

    def clear(self, films: FilmList) -> None:
        with self.lock:
            for zipped in [zipped for zipped in self.zips if zipped.to is films]:
                self.zips.remove(zipped)
                zipped.archive.close()
            films.backlog.clear()
            for entry in list(films.entries.values()):
                self.remove(films, entry)
            films.entries = {}  # a film that is being read just now goes into the old one

    def end(self) -> None:
        self.clear(self.worklist)
        self.clear(self.timeline)
        self.store.close()
        self.changed()


class Sessions:
    """Each is known by a secret that only its own page holds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, Session] = {}
        self.on_end: Callable[[Session], None] = lambda _: None

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._open.values()))

    def begin(self, secret: str) -> Session:
        """Or go on with it, after a reload."""
        if len(secret) < SHORTEST_SECRET:
            raise UnusableRequest(f"A visit's secret needs {SHORTEST_SECRET} characters.")
        if secret not in self._open:
            if len(self._open) >= MAX_SESSIONS:
                raise UnusableRequest("Too many pages are open on this server. Please wait.", 503)
            self._open[secret] = Session(secret, self._folder / f"visit-{secrets.token_hex(8)}")
        self._open[secret].expires = time.monotonic() + IDLE_SECONDS
        return self._open[secret]

    def __getitem__(self, secret: str) -> Session:
        if not (session := self._open.get(secret)):
            raise UnusableRequest("This visit has ended.", 410)
        return session

    def check_space(self, more: int) -> None:
        if sum(session.size for session in self) + more > SERVER_BYTES:
            raise UnusableRequest("The server's store is full. Please try again later.", 507)

    def expire(self) -> None:
        for secret, session in list(self._open.items()):
            if time.monotonic() > session.expires:
                del self._open[secret]
                session.end()
                self.on_end(session)
