"""Start a server in its own process, and wait until it says where it is."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import psutil

Server = tuple[str, psutil.Process]


@contextmanager
def started(*arguments: str) -> Iterator[Server]:
    command = [sys.executable, "-u", "-m", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://[\d.:]+", line) for line in process.stdout or ())
            yield f"{next(match for match in found if match)[0]}/", psutil.Process(process.pid)
        finally:
            process.terminate()


def ours() -> AbstractContextManager[Server]:
    return started("covid_app", "serve", "--no-browser")
