"""How long until a whole class has the next case? Each guest makes the requests that a page makes.

python -m benchmarks.classroom CASES_SHEET [--guests 60]
"""

import argparse
import json
import secrets
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx


class Guest:
    def __init__(self, url: str, config: dict[str, Any], query: str) -> None:
        self.secret, self.page, self.config = secrets.token_hex(16), secrets.token_hex(5), config
        self.client = httpx.Client(base_url=url, timeout=120, headers={"x-visit": self.secret})
        self.version = self.received = -1
        self.client.get("cxr/session").raise_for_status()
        self.event("restore", data={"query": query})
        self.wait_for_a_film()

    def event(self, name: str, button: str | None = None, data: Any = None) -> list[Any]:
        """`button` is the id of the button whose click is meant."""
        props = {part["id"]: part["props"] for part in self.config["components"]}
        event = next(
            each
            for each in self.config["dependencies"]
            for target, kind in each["targets"]
            if kind == name and button in (None, props[target].get("elem_id"))
        )
        values = [self.secret, *(props[n].get("value") for n in event["inputs"][1:])]
        if name == "show_teach":
            values[1] = self.received
        asked = {
            "fn_index": event["id"],
            "data": values,
            "event_data": data,
            "session_hash": self.page,
        }
        reply = self.client.post("gradio_api/run/predict", json=asked).raise_for_status()
        return list(reply.json()["data"])

    def wait_for_a_film(self) -> float:
        while True:
            self.version = self.client.get(f"cxr/session?since={self.version}").json()["version"]
            *updates, self.received = self.event("show_teach")
            for update in updates:
                shown = update.get("value", "") if isinstance(update, dict) else update
                if str(shown).startswith('[{"film"'):
                    film = json.loads(str(shown))[0]["film"]["id"]
                    self.client.get(f"cxr/films/{film}/preview").raise_for_status()
                    return time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet")
    parser.add_argument("--guests", type=int, default=60)
    options = parser.parse_args()
    command = [sys.executable, "-m", "covid_app", "serve", "--no-browser", "--cases", options.sheet]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stdout or () if "?presenter=" in line)
            url, _, query = line.split()[-1].partition("?")
            config = httpx.get(f"{url}config").json()
            presenter = Guest(url, config, query)
            presenter.event("click", "lead")
            guests = [Guest(url, config, "class=1") for _ in range(options.guests)]
            time.sleep(20)  # as the class settles, the server reads the cases ahead
            with ThreadPoolExecutor(len(guests)) as pool:
                for _ in range(3):
                    waiting = [pool.submit(guest.wait_for_a_film) for guest in guests]
                    time.sleep(2)
                    start = time.perf_counter()
                    presenter.event("click", "next-case")
                    waits = [each.result() - start for each in waiting]
                    print(
                        f"{len(waits)} guests: half in {statistics.median(waits):.2f} s, all in "
                        f"{max(waits):.2f} s"
                    )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
