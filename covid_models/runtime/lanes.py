"""How many films are read at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LANES = 2
MANY = 30  # films; fewer do not repay setting the networks up for several lanes

current_lanes = ContextVar("lanes", default=1)


@contextmanager
def among_many(many: bool = True) -> Iterator[None]:
    """Read on a share of the cores: each film takes longer, but LANES at once finish sooner."""
    before = current_lanes.set(LANES if many else 1)
    try:
        yield
    finally:
        current_lanes.reset(before)
