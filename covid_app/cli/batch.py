"""Reading many files a few at a time, for `predict` and `validate`."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from covid_models.runtime.lanes import LANES, MANY, among_many

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def in_order(read: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
    """With a progress bar, and never far ahead of whoever takes the outcomes."""

    def in_a_lane(job: Job) -> Outcome:
        with among_many(len(jobs) >= MANY):
            return read(job)

    begun: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(LANES) as lanes:
        for job in tqdm(jobs, unit="film", delay=2, leave=False, disable=None):
            begun.append(lanes.submit(in_a_lane, job))
            if len(begun) > LANES:
                yield begun.popleft().result()
        yield from (outcome.result() for outcome in begun)
