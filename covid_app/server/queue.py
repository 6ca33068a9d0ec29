"""The one bounded queue in front of all reading, for the page and the API alike."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from covid_app.errors import UnusableRequest
from covid_models.runtime.lanes import LANES, among_many

MAX_WAITING = 32
BUSY = "The server is busy with other visitors. Please wait a moment and try again."

Result = TypeVar("Result")


class InferenceQueue:
    """Used from the server's event loop only, so the count needs no lock."""

    def __init__(self) -> None:
        self.waiting = 0
        self.workers = ThreadPoolExecutor(LANES, thread_name_prefix="reader")

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.waiting >= MAX_WAITING:
            raise UnusableRequest(BUSY, 503)
        self.waiting += 1
        try:
            yield
        finally:
            self.waiting -= 1

    async def run(self, work: Callable[[], Result], many: bool = False) -> Result:
        """For a caller that holds a place already. `many` marks a film of a worklist."""
        return await asyncio.wrap_future(self.workers.submit(among_many(many)(work)))

    async def submit(self, work: Callable[[], Result], many: bool = False) -> Result:
        with self.place():
            return await self.run(work, many)
