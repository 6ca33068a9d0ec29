"""A visitor's films: what is known of each, in memory, and its pixels, in a private folder."""

import io
import shutil
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from covid_app.errors import UnusableRequest
from covid_app.server.archive import MAX_FILES
from covid_eval.validation.matching import Item
from covid_models.explain.opacity import Extent
from covid_models.explain.severity import Severity
from covid_models.imaging.chest import Chest
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import halved, posed
from covid_models.imaging.reader import read_film
from covid_models.model import Model
from covid_models.prediction import Explanation

MAX_FILMS = MAX_FILES + 100  # a full worklist, and a timeline
SESSION_BYTES = 2 * 10**9
PREVIEW_BELOW = 1440  # pixels on the shorter side
PARTS = ("chest", "preview", "full")
GONE = "The server no longer holds this film. Drop it in again."


@dataclass(eq=False)
class Entry(Item):
    """One file that a visitor gave. Its name and header never reach the disk or a log."""

    id: str = ""  # follows from its name and bytes, so dropping it again adds no second row
    size: tuple[int, int] = (0, 0)
    corrections: list[str] = field(default_factory=list)
    extent: Extent | None = None
    severity: Severity | None = None
    maps: dict[Model, dict[str, Any]] = field(default_factory=dict)  # the rest of each Explanation
    # What the visitor has typed or chosen about it.
    impression: str = ""
    day: float | None = None

    def remember(self, model: Model, seen: Explanation) -> None:
        self.maps[model] = {"target": seen.target, "box": seen.box, "grids": seen.grids}
        self.readings[model] = seen.prediction()

    def explanation(self, model: Model, chest: Chest) -> Explanation:
        return Explanation(**vars(self.readings[model]), **self.maps[model], chest=chest)


class FilmStore:
    """Pixels alone, under a quota. The models' are kept exactly, and those to view as JPEG."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700)
        self._folder, self.size = folder, 0
        self._sizes: dict[str, int] = {}
        self._changing, self._closed = threading.Lock(), False

    def keep(self, film: str, chest: Chest) -> None:
        working = io.BytesIO()
        chest.save(working)
        preview = halved(chest.upright, PREVIEW_BELOW)
        parts = {"chest": working.getvalue(), "preview": jpeg(preview)}
        if preview.shape != chest.upright.shape:
            parts["full"] = jpeg(chest.upright)
        size = sum(map(len, parts.values()))
        with self._changing:
            if self._closed:
                raise UnusableRequest(GONE, 410)
            if len(self._sizes) >= MAX_FILMS or self.size + size > SESSION_BYTES:
                raise UnusableRequest(
                    f"This visit's store is full: it takes {MAX_FILMS:,} films or "
                    f"{SESSION_BYTES / 10**9:g} GB. Clear the worklist to go on.",
                    507,
                )
            self.size += size - self._sizes.get(film, 0)
            self._sizes[film] = size
            for part, data in parts.items():
                (self._folder / f"{film}.{part}").write_bytes(data)

    def part(self, film: str, part: str) -> bytes:
        with self._changing:
            path = self._folder / f"{film}.{part}"
            if film not in self._sizes or not path.exists():
                raise UnusableRequest(GONE, 404)
            return path.read_bytes()

    def chest(self, film: str, with_picture: bool = False) -> Chest:
        chest = Chest.load(io.BytesIO(self.part(film, "chest")))
        if not with_picture:
            return chest
        upright = read_film(self.part(film, "preview")).pixels
        pixels = posed(upright, -chest.turns, chest.inverted)
        return replace(chest, film=Film(pixels, corrections=chest.film.corrections))

    def forget(self, film: str) -> None:
        with self._changing:
            if size := self._sizes.pop(film, 0):
                self.size -= size
                for part in PARTS:
                    (self._folder / f"{film}.{part}").unlink(missing_ok=True)

    def close(self) -> None:
        with self._changing:
            self._closed, self.size = True, 0
            self._sizes.clear()
            shutil.rmtree(self._folder, ignore_errors=True)


def jpeg(pixels: np.ndarray, quality: int = 95) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
