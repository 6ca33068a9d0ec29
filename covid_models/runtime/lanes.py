"""How many films are read at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from covid_models.imaging.memory import bounded_memory

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Each lane holds a film and the networks' activations. Past 16, each gets more cores instead.
LANES = min(max(CORES, 2), 16)
MANY = 30  # films; fewer do not repay setting the networks up for several lanes

current_lanes = ContextVar("lanes", default=1)


@contextmanager
def among_many(many: bool = True) -> Iterator[None]:
    """Read on a share of the cores: each film takes longer, but LANES at once finish sooner."""
    before = current_lanes.set(LANES if many else 1)
    try:
        with bounded_memory():
            yield
    finally:
        current_lanes.reset(before)
