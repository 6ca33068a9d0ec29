"""Many visitors at once, then a long run: are the answers right, and is memory flat?

python -m benchmarks.load FOLDER_OF_FILMS [--visitors 20] [--readings 1000]
"""

import argparse
import itertools
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import psutil

import covid_models
from benchmarks.processes import ours
from covid_app.server.queue import MAX_WAITING
from covid_models.storage.folders import files_under


class Visitor:
    """Makes the requests that the page makes."""

    def __init__(self, url: str) -> None:
        self.client = httpx.Client(base_url=f"{url}cxr/", timeout=300)
        self.client.headers["x-visit"] = self.client.post("visit").json()["secret"]

    def read(self, film: Path, keep: bool = False) -> dict[str, Any]:
        facts = self.client.post("films", content=film.read_bytes()).raise_for_status().json()
        if facts["status"] != "ok":
            return dict(facts)
        path = f"films/{facts['id']}"
        self.client.get(f"{path}/picture/preview").raise_for_status()
        reading = self.client.get(f"{path}/reading?model=dam-net").raise_for_status().json()
        if not keep:
            self.client.delete(path)
        return dict(reading)


def at_once(count: int, work: Callable[[int], Any]) -> list[Any]:
    gate = threading.Barrier(count)

    def when_all_are_ready(number: int) -> Any:
        gate.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(when_all_are_ready, range(count)))


def crowd(url: str, films: list[Path]) -> None:
    model, visitors = covid_models.load(), [Visitor(url) for _ in films]
    expected = [model.predict(film).probabilities for film in films]
    start = time.perf_counter()
    answers = at_once(len(films), lambda n: visitors[n].read(films[n])["probabilities"])
    seconds = time.perf_counter() - start
    right = sum(
        all(abs(answer[name] - own[name]) < 1e-3 for name in own)
        for answer, own in zip(answers, expected, strict=True)
    )
    print(f"{len(films)} visitors at once: {right} got their own answer, all in {seconds:.1f} s")


def flood(url: str, film: Path) -> None:
    count, data = 3 * MAX_WAITING, film.read_bytes()
    with httpx.Client(timeout=300) as client:
        codes = at_once(count, lambda _: client.post(f"{url}api/predict", content=data).status_code)
    print(f"{count} requests at once, by HTTP status (503 is 'wait'): {dict(Counter(codes))}")


def long_run(url: str, server: psutil.Process, films: list[Path], count: int, keep: bool) -> None:
    visitor, sizes, start = Visitor(url), [], time.perf_counter()
    for number, film in zip(range(1, count + 1), itertools.cycle(films)):
        visitor.read(film, keep)
        if number % max(1, count // 5) == 0:
            sizes.append(f"{server.memory_info().rss / 1e6:.0f}")
    rate = count / (time.perf_counter() - start)
    what = "films kept as a worklist" if keep else "readings"
    print(f"{count} {what}, {rate:.1f} a second: MB after each fifth: {', '.join(sizes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--visitors", type=int, default=20)
    parser.add_argument("--readings", type=int, default=1000)
    options = parser.parse_args()
    films = list(files_under(options.folder))
    print(f"{os.cpu_count()} cores")
    with ours() as (url, server):
        crowd(url, films[: options.visitors])
        flood(url, films[0])
        long_run(url, server, films, options.readings, keep=False)
        long_run(url, server, films, options.readings // 2, keep=True)


if __name__ == "__main__":
    main()
