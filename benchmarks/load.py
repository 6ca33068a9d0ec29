"""Many visitors at once, then a long run: are the answers right, and is memory flat?

python -m benchmarks.load FOLDER_OF_FILMS [--visitors 20] [--readings 1000]
"""

import argparse
import itertools
import os
import secrets
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np
import psutil

import covid_models
from benchmarks.processes import ours
from covid_app.server.queue import MAX_WAITING
from covid_models.imaging.reader import read_film
from covid_models.storage.folders import files_under


class Visitor:
    """Makes the requests that the page makes."""

    def __init__(self, url: str) -> None:
        headers = {"x-visit": secrets.token_hex(16)}
        self.client = httpx.Client(base_url=f"{url}cxr/", timeout=300, headers=headers)
        self.client.get("session").raise_for_status()

    def read(self, film: Path, name: str) -> None:
        reply = self.client.post("files", content=film.read_bytes(), headers={"x-name": name})
        if held := reply.raise_for_status().json()["film"]:
            self.client.get(f"films/{held}/preview").raise_for_status()


def at_once(count: int, work: Callable[[int], Any]) -> list[Any]:
    gate = threading.Barrier(count)

    def when_all_are_ready(number: int) -> Any:
        gate.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(when_all_are_ready, range(count)))


def crowd(url: str, films: list[Path]) -> None:
    def ask(number: int) -> Any:
        reply = client.post(f"{url}api/predict", content=films[number].read_bytes())
        return reply.json()["models"][model.name]["probabilities"]

    model, client = covid_models.load(), httpx.Client(timeout=300)
    expected = [model.predict(film).probabilities for film in films]
    start = time.perf_counter()
    answers = at_once(len(films), ask)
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


def huge_films(url: str, server: psutil.Process, film: Path, count: int = 10) -> None:
    def megabytes() -> float:
        return server.memory_info().rss / 1e6

    grey = cv2.resize(read_film(film).pixels, (8400, 8400))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as background:
        huge, before = Path(folder, "huge.png"), megabytes()
        cv2.imwrite(str(huge), grey.astype(np.uint16) * 257)
        reading = background.submit(at_once, count, lambda n: Visitor(url).read(huge, str(n)))
        peak = before
        while not wait([reading], 0.01).done:
            peak = max(peak, megabytes())
        reading.result()
    sizes = f"{before:.0f} before, {peak:.0f} at most, {megabytes():.0f} after"
    print(f"{count} films of 70 megapixels at once, in MB: {sizes}")


def long_run(url: str, server: psutil.Process, films: list[Path], count: int) -> None:
    visitor, sizes, start = Visitor(url), [], time.perf_counter()
    for number, film in zip(range(1, count + 1), itertools.cycle(films)):
        visitor.read(film, str(number))
        if number % max(1, count // 5) == 0:
            sizes.append(f"{server.memory_info().rss / 1e6:.0f}")
    rate = count / (time.perf_counter() - start)
    print(
        f"{count} films in one visit, {rate:.1f} a second: MB after each fifth: {', '.join(sizes)}"
    )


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
        huge_films(url, server, films[0])
        long_run(url, server, films, options.readings)


if __name__ == "__main__":
    main()
