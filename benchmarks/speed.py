"""Our waits beside the peer's: in turns, in one run, each time on a film that is new to both.

python -m benchmarks.speed [python] [command] [page] [--rounds 5]
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
from playwright.sync_api import Page, sync_playwright

import covid_models
from benchmarks import peer, servers
from covid_app.examples import local_examples
from covid_models.film import read_film

KINDS = ("256.jpg", "3000.jpg", "16-bit.png", "plain.dcm", "jpeg-2000.dcm")
Films = dict[str, list[Path]]
Reader = Callable[[Path], object]
# Each is true once the new film's overlay is on the screen.
OUR_OVERLAY = """name => document.querySelector('.read [data-part=status]').textContent
    .startsWith(name + ',') && document.querySelector('.read canvas[data-overlay=true]')"""
PEER_OVERLAY = """() => { const shown = document.querySelector('#overlay img');
    return shown?.complete && shown.src !== window.last && (window.last = shown.src) }"""


def make_films(folder: Path, count: int) -> Films:
    whole = read_film(local_examples(None)[0][1]).pixels
    for number in range(count):
        film = whole[5 * number :, 3 * number :]
        grain = np.random.default_rng(number).integers(0, 16, film.shape, np.uint16)
        deep = film.astype(np.uint16) * 16 + grain
        for side in (256, 3000):
            sized = cv2.resize(film, (side, side), interpolation=cv2.INTER_AREA)
            cv2.imwrite(str(folder / f"{number}-{side}.jpg"), sized)
        cv2.imwrite(str(folder / f"{number}-16-bit.png"), deep * 16)
        dataset = pydicom.Dataset()
        dataset.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
        dataset.set_pixel_data(deep, "MONOCHROME2", 12)
        dataset.save_as(folder / f"{number}-plain.dcm", enforce_file_format=True)
        packed = imagecodecs.jpeg2k_encode(deep, codecformat="j2k")
        dataset.PixelData = pydicom.encaps.encapsulate([bytes(packed)])
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEG2000Lossless
        dataset.save_as(folder / f"{number}-jpeg-2000.dcm", enforce_file_format=True)
    return {kind: [folder / f"{number}-{kind}" for number in range(count)] for kind in KINDS}


def race(what: str, kind: str, films: Sequence[Path], ours: Reader, theirs: Reader) -> None:
    def seconds(read: Reader, film: Path) -> float:
        start = time.perf_counter()
        read(film)
        return time.perf_counter() - start

    rounds = [(seconds(ours, film), seconds(theirs, film)) for film in films][1:]  # one warms up
    our, their = (statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"| {what} | {kind} | {1000 * our:.0f} | {1000 * their:.0f} | {their / our:.1f} |")


def in_python(films: Films) -> None:
    def ours(names: Sequence[str], film: Path) -> object:
        chest = covid_models.find_chest(film)
        return [models[name].explain(chest).heatmap for name in names]

    def theirs(names: Sequence[str], film: Path) -> object:
        pixels = peer.read(film)
        return [peers[name].explain(pixels) for name in names]

    first, *others = everyone = covid_models.MODELS
    models = {name: covid_models.load(name) for name in everyone}
    peers = {name: peer.Peer(name) for name in everyone}
    races = [(first, [first], KINDS), *((name, [name], KINDS[:2]) for name in others)]
    for what, names, kinds in [*races, ("all four", list(everyone), KINDS[:2])]:
        for kind in kinds:
            race(f"Python, {what}", kind, films[kind], partial(ours, names), partial(theirs, names))


def by_command(films: Films) -> None:
    def run(*module: str) -> Reader:
        command = [sys.executable, "-m", *module]
        return lambda film: subprocess.run([*command, film], check=True, capture_output=True)

    cold = run("covid_app", "predict"), run("benchmarks.peer")
    race("command, from cold", KINDS[1], films[KINDS[1]][:3], *cold)


def on_the_page(films: Films) -> None:
    def drop(page: Page, painted: str, film: Path) -> None:
        page.locator("input[type=file]").first.set_input_files(film)
        page.wait_for_function(painted, arg=film.name, timeout=120_000)

    with (
        servers.ours() as (our_url, _),
        servers.started("benchmarks.peer") as (their_url, _),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        ours, theirs = browser.new_page(), browser.new_page()
        ours.goto(our_url)
        ours.wait_for_selector(".read[data-ready]")
        theirs.goto(their_url)
        for kind in KINDS[:2]:  # the peer's page clips a 16-bit PNG, and takes no DICOM
            readers = partial(drop, ours, OUR_OVERLAY), partial(drop, theirs, PEER_OVERLAY)
            race("page, drop to overlay", kind, films[kind], *readers)


def main() -> None:
    parts = {"python": in_python, "command": by_command, "page": on_the_page}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        films = make_films(Path(folder), options.rounds + 1)
        print("| what | film | ours, ms | peer, ms | ratio |\n|---|---|---|---|---|")
        for name in options.parts:
            parts[name](films)


if __name__ == "__main__":
    main()
