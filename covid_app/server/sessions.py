"""What one open page keeps on the server: pixels alone, under a quota, until the visit ends."""

import io
import secrets
import shutil
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from covid_app.errors import UnusableRequest
from covid_app.server.archive import MAX_FILES, Archive
from covid_models.imaging.chest import Chest
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import halved, posed
from covid_models.imaging.reader import read_film
from covid_models.model import Model
from covid_models.prediction import Explanation

MAX_SESSIONS = 500
MAX_FILMS = MAX_FILES + 100  # a full worklist, a timeline and the open film
SESSION_BYTES = 2 * 10**9
SERVER_BYTES = 20 * 10**9
IDLE_SECONDS = 30 * 60  # an open page keeps its visit alive
PREVIEW_BELOW = 1440  # pixels on the shorter side
GONE = "The server no longer holds this film. Drop it in again."


class Session:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700)
        self.folder, self.seen = folder, time.monotonic()
        self.archive: Archive | None = None
        self._sizes: dict[str, int] = {}
        self._total = 0
        self._readings: dict[str, dict[Model, dict[str, Any]]] = {}
        self._changing, self._ended = threading.Lock(), False

    @property
    def size(self) -> int:
        return self._total + (self.archive.size if self.archive else 0)

    def keep(self, chest: Chest) -> str:
        """Returns the film's id. The models' pixels are kept exactly; those to view, as JPEG."""
        working = io.BytesIO()
        chest.save(working)
        preview = halved(chest.upright, PREVIEW_BELOW)
        parts = {"chest": working.getvalue(), "preview": _jpeg(preview)}
        if preview.shape != chest.upright.shape:
            parts["full"] = _jpeg(chest.upright)
        film, size = secrets.token_hex(16), sum(map(len, parts.values()))
        with self._changing:
            if self._ended:
                raise UnusableRequest(GONE, 410)
            if len(self._sizes) >= MAX_FILMS or self._total + size > SESSION_BYTES:
                raise UnusableRequest(
                    f"This visit's store is full: it takes {MAX_FILMS:,} films or "
                    f"{SESSION_BYTES / 10**9:g} GB. Clear the worklist to go on.",
                    507,
                )
            self._sizes[film], self._readings[film] = size, {}
            self._total += size
            for part, data in parts.items():
                (self.folder / f"{film}.{part}").write_bytes(data)
        return film

    def part(self, film: str, part: str) -> bytes:
        with self._changing:
            path = self.folder / f"{film}.{part}"
            if film not in self._sizes or not path.exists():
                raise UnusableRequest(GONE, 404)
            return path.read_bytes()

    def chest(self, film: str, with_picture: bool = False) -> Chest:
        chest = Chest.load(io.BytesIO(self.part(film, "chest")))
        if not with_picture:
            return chest
        upright = read_film(self.part(film, "preview")).pixels
        return replace(chest, film=Film(posed(upright, -chest.turns, chest.inverted)))

    def reading(self, film: str, chest: Chest, model: Model) -> Explanation:
        """A film goes through each network once. What is remembered holds no pixels."""
        known = self._readings.get(film, {})
        if model not in known:
            known[model] = {k: v for k, v in vars(model.explain(chest)).items() if k != "chest"}
        return Explanation(chest=chest, **known[model])

    def forget(self, film: str) -> None:
        with self._changing:
            if size := self._sizes.pop(film, 0):
                self._total -= size
                del self._readings[film]
                for part in ("chest", "preview", "full"):
                    (self.folder / f"{film}.{part}").unlink(missing_ok=True)

    def hold(self, archive: Archive | None) -> None:
        """One zip at a time: the one before is deleted."""
        with self._changing:
            if self.archive:
                self.archive.close()
            self.archive = archive
            if archive and self._ended:
                archive.close()

    def end(self) -> None:
        with self._changing:
            self._ended = True
            self._sizes.clear()
            self._readings.clear()
            shutil.rmtree(self.folder, ignore_errors=True)
        self.hold(None)


def _jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


class Sessions:
    """Each visit is known by a secret that only its own page holds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, Session] = {}

    def begin(self) -> str:
        if len(self._open) >= MAX_SESSIONS:
            raise UnusableRequest("Too many pages are open on this server. Please wait.", 503)
        secret = secrets.token_urlsafe(24)
        self._open[secret] = Session(self._folder / f"visit-{secrets.token_hex(8)}")
        return secret

    def __getitem__(self, secret: str) -> Session:
        if not (session := self._open.get(secret)):
            raise UnusableRequest(f"This visit has ended. {GONE}", 410)
        session.seen = time.monotonic()
        return session

    def check_room(self, more: int) -> None:
        if sum(session.size for session in self._open.values()) + more > SERVER_BYTES:
            raise UnusableRequest("The server's store is full. Please try again later.", 507)

    def end(self, secret: str) -> None:
        if session := self._open.pop(secret, None):
            session.end()

    def expire(self) -> None:
        for secret, session in list(self._open.items()):
            if time.monotonic() - session.seen > IDLE_SECONDS:
                self.end(secret)
