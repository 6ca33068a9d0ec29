"""Our waits beside the peer's: in turns, in one run, each time on a film that is new to both.

python -m benchmarks.speed [python] [command] [page] [start] [first] [folder] [validate]
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

import covid_models
from benchmarks import pages, peer
from benchmarks.films import KINDS, PICTURES, Films, make_films, make_folder
from benchmarks.processes import peak_megabytes
from covid_eval.csv_io import write_table
from covid_models.networks.vgg16 import Vgg16
from covid_models.outputs import CLASSES
from covid_models.storage.imagenet import cached_path

Reader = Callable[[Path], object]


def row(what: str, kind: str, ours: float, theirs: float, unit: str = "ms") -> None:
    print(f"| {what} | {kind} | {ours:.0f} {unit} | {theirs:.0f} {unit} | {theirs / ours:.1f} |")


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def race(what: str, kind: str, films: Sequence[Path], ours: Reader, theirs: Reader) -> None:
    def rested(read: Reader, film: Path) -> float:
        time.sleep(0.05)  # the other side's threads spin for a moment after its turn
        return timed(read, film)

    rounds = [(rested(ours, film), rested(theirs, film)) for film in films][1:]  # one warms up
    our, their = (statistics.median(side) for side in zip(*rounds, strict=True))
    row(what, kind, our, their)


def in_python(films: Films) -> None:
    def our_map(name: str, film: Path) -> object:
        return models[name].explain(film).heatmap

    def their_map(name: str, film: Path) -> object:
        return peers[name].explain([peer.read(film)])

    def our_overlays(film: Path) -> object:
        chest = covid_models.find_chest(film)
        return [model.explain(chest).overlay() for model in models.values()]

    def their_overlays(film: Path) -> object:
        pixels = peer.read(film)
        return [peer.overlay(pixels, each.explain([pixels])[1][0]) for each in peers.values()]

    models = {name: covid_models.load(name) for name in covid_models.MODELS}
    peers = {name: peer.Peer(name) for name in covid_models.MODELS}
    for name, model in models.items():
        for kind in KINDS:
            readers = partial(our_map, name), partial(their_map, name)
            race(f"Python, {model.title}", kind, films[kind], *readers)
    for kind in KINDS:
        race("all four with overlays", kind, films[kind], our_overlays, their_overlays)


def by_command(films: Films) -> None:
    ours = partial(peak_megabytes, "covid_app", "predict")
    theirs = partial(peak_megabytes, "benchmarks.peer", "film")
    for kind in KINDS:
        race("command, from cold", kind, films[kind][:4], ours, theirs)
    film = films[KINDS[1]][0]
    our_size = ours(film, "--model", "all", "--overlays", film.parent / "four")
    row(
        "peak memory, all four",
        KINDS[1],
        our_size,
        peak_megabytes("benchmarks.peer", "four", film),
        "MB",
    )


def on_the_page(films: Films) -> None:
    with pages.browser() as browser, pages.ours(browser) as ours, pages.peer(browser) as theirs:
        for kind in PICTURES:
            race("page, drop to overlay", kind, films[kind], ours.drop, theirs.drop)


def from_the_start(films: Films) -> None:
    starts: dict[object, list[float]] = {pages.ours: [], pages.peer: []}
    firsts, laters = [], []
    with pages.browser() as browser:
        for start in [pages.ours, pages.peer] * 3:
            began = time.perf_counter()
            with start(browser) as page:
                starts[start].append(1000 * (time.perf_counter() - began))
                if start is pages.ours:
                    first, *rest = (timed(page.drop, film) for film in films[KINDS[1]])
                    firsts.append(first)
                    laters += rest
    our, their = map(statistics.median, starts.values())
    row("start to a usable page", "", our, their)
    first, later = statistics.median(firsts), statistics.median(laters)
    print(f"| first reading, then later ones | {KINDS[1]} | {first:.0f}, {later:.0f} ms | | |")


def in_a_folder(films: Films, counts: Sequence[int]) -> None:
    def report(what: str, count: int, work: Callable[[], float]) -> float:
        start = time.perf_counter()
        size = work()
        rate = count / (time.perf_counter() - start)
        print(f"| {what} | {count:,} | {rate:.1f} | {rate / (theirs or rate):.1f} | {size:.0f} |")
        return rate

    def worklist(folder: Path) -> float:
        with pages.browser() as browser, pages.ours(browser) as page:
            return page.read_folder(folder)

    print("\n| who | films | a second | ratio | peak MB |\n|---|---|---|---|---|")
    scratch, theirs = films[KINDS[0]][0].parent, 0.0
    for count in counts:
        folder, out = make_folder(scratch / str(count), count), scratch / f"overlays-{count}"
        batches = partial(peak_megabytes, "benchmarks.peer", "folder", folder, scratch / "peer")
        theirs = theirs or report("peer, with overlays", count, batches)
        command = partial(peak_megabytes, "covid_app", "predict", folder, "--overlays", out)
        report("command, with overlays", count, command)
        report("worklist", count, partial(worklist, folder))


def validation(films: Films, counts: Sequence[int]) -> None:
    """The smallest count goes through all models, and the others through the quickest."""
    print("\n| command | models | films | seconds | peak MB |\n|---|---|---|---|---|")
    for count in counts:
        folder = make_folder(films[KINDS[0]][0].parent / f"labelled-{count}", count)
        sheet, model = folder.with_suffix(".csv"), "all" if count == min(counts) else "lw-covidnet"
        rows = ([f"{n}.jpg", CLASSES[n % len(CLASSES)]] for n in range(count))
        write_table(sheet, ["file", "label"], rows)
        commands: list[list[object]] = [["predict"]] if model == "all" else []
        commands += [["validate", "--labels", sheet, "--out", folder.with_suffix(".out")]]
        for name, *options in commands:
            start = time.perf_counter()
            size = peak_megabytes("covid_app", name, folder, "--model", model, *options)
            seconds = time.perf_counter() - start
            print(f"| {name} | {model} | {count:,} | {seconds:.0f} | {size:.0f} |")


def first_reading(films: Films) -> None:
    """VGG-16's download is left out: its layers are copied into each empty cache."""
    layers = cached_path(Vgg16.imagenet)
    for model in ("dam-net", "all"):
        with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HF_HOME=home):
            (cache := Path(home, layers.parent.name)).mkdir()
            shutil.copy(layers, cache)
            wait = timed(
                peak_megabytes, "covid_app", "predict", films[KINDS[0]][0], "--model", model
            )
        print(f"| first reading ever, {model} | {KINDS[0]} | {wait:.0f} ms | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 10_000], help="of a folder")
    options = parser.parse_args()
    parts: dict[str, Callable[[Films], None]] = {
        "python": in_python,
        "command": by_command,
        "page": on_the_page,
        "start": from_the_start,
        "first": first_reading,
        "folder": partial(in_a_folder, counts=options.counts),
        "validate": partial(validation, counts=options.counts),
    }
    with tempfile.TemporaryDirectory() as folder:
        films = make_films(Path(folder), options.rounds + 1)
        print("| what | film | ours | peer | ratio |\n|---|---|---|---|---|")
        for name in options.parts or parts:
            parts[name](films)


if __name__ == "__main__":
    main()
