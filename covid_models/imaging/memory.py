"""Huge films take turns, so that memory does not grow with how many are read at once."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

HUGE = 20_000_000  # pixels; the largest detectors have about 18 million

_turn = threading.RLock()
_job: ContextVar[ExitStack | None] = ContextVar("job", default=None)


@contextmanager
def bounded_memory() -> Iterator[None]:
    """Around all the work on one film. If it proves huge, it keeps its turn until the end."""
    with ExitStack() as job:
        job.callback(_job.reset, _job.set(job))
        yield


def make_room(pixels: int) -> None:
    if pixels > HUGE and (job := _job.get()) is not None:
        job.enter_context(_turn)
