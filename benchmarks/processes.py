"""Commands and servers, each in a process of its own."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import psutil

Server = tuple[str, psutil.Process]


@contextmanager
def started(*arguments: str) -> Iterator[Server]:
    """Waits until the server says where it is."""
    command = [sys.executable, "-u", "-m", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://[\d.:]+", line) for line in process.stdout or ())
            yield f"{next(match for match in found if match)[0]}/", psutil.Process(process.pid)
        finally:
            process.terminate()


def ours() -> AbstractContextManager[Server]:
    return started("covid_app", "serve", "--no-browser")


def peak_megabytes(*arguments: object) -> float:
    """Run a module to its end, and give the most memory that it held."""
    peak = 0
    command = [sys.executable, "-m", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return peak / 1e6
