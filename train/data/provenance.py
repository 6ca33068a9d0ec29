"""Which films a model has learnt from, so that none of them is ever scored as a test film."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from covid_eval.cases import Case
from covid_eval.csv_io import read_table, write_table
from covid_models.errors import RefusedFilm, UnreadableFilm
from covid_models.imaging.reader import read_film
from covid_models.model import Model

from .cache import ChestCache, content_of
from .prepare_data import with_splits

SPLIT_FILE = "split.csv"
UNVERIFIED = "unverified"  # the split of films that a model may or may not have learnt from
LEARNT_FROM = ("train", "val")


def write_split(folder: Path, cases: Sequence[Case]) -> None:
    """A manifest of the run's own splits. It identifies films, so it is never published."""
    head = ["image", "label", "split", "group", "source", "lungs", "lesions", "lesion_kind"]
    head += ["finding", "content"]
    rows = ([getattr(case, column) or "" for column in head] for case in cases)
    paths = (
        [str(cell.resolve()) if isinstance(cell, Path) else cell for cell in row] for row in rows
    )
    write_table(folder / SPLIT_FILE, head, paths)


def split_digest(cases: Sequence[Case]) -> str:
    """One hash over all the films learnt from. It can be published: it confirms a whole set to
    someone who holds that set, and says nothing of any one film."""
    learnt = sorted((case.split, case.content) for case in cases if case.split in LEARNT_FROM)
    return hashlib.sha256(repr(learnt).encode()).hexdigest()[:16]


def splits_for(model: Model, cases: Sequence[Case]) -> list[str]:
    """Each film's split for this model; empty for one that its run left out as unusable."""
    if (model.folder / SPLIT_FILE).is_file():
        known, whole = _recorded(model.folder / SPLIT_FILE)
    else:
        known = _made_again(model, cases)
        whole = bool(known)
    if not known:
        return [case.split or UNVERIFIED for case in cases]
    found = [known.get(_content(case.image)) for case in tqdm(cases, "matching films", delay=3)]
    patients = {
        c.group: split for c, split in zip(cases, found, strict=True) if split in LEARNT_FROM
    }
    new = [c for c, split in zip(cases, found, strict=True) if not (split or c.split)]
    # The run's own data has its unusable films in no split. They must not all count against test.
    unusable = ChestCache(new).failures if patients else {}

    def split_of(case: Case, own: str | None) -> str:
        if own in LEARNT_FROM:
            return own
        if case in unusable:
            return ""
        return case.split or patients.get(case.group) or own or ("test" if whole else UNVERIFIED)

    return [split_of(case, own) for case, own in zip(cases, found, strict=True)]


def _content(path: Path) -> str:
    try:
        return content_of(read_film(path))
    except (RefusedFilm, UnreadableFilm):
        return ""


def _recorded(path: Path) -> tuple[dict[str, str], bool]:
    """Splits by content, and whether that covers all films learnt from.

    Release 0.1.0 recorded paths alone, so its films are known only while they are still there.
    """
    rows = read_table(path, ["image"], ["split"])
    pairs = [(row.get("content") or _content(Path(row["image"])), row["split"]) for row in rows]
    # Of two copies of a film, the one that was learnt from counts.
    pairs.sort(key=lambda pair: (pair[1] in LEARNT_FROM, pair[1] == "train"))
    whole = all(content for content, split in pairs if split in LEARNT_FROM)
    return {content: split for content, split in pairs if content}, whole


def _made_again(model: Model, cases: Sequence[Case]) -> dict[str, str]:
    """A model from the Hub has no list of films. Split them as its run did, and check the hash."""
    training, given = model.stored.get("training", {}), {case.split for case in cases}
    if "splits" not in training or ("" not in given and ("val" in given or "train" not in given)):
        return {}
    chests = ChestCache(cases)
    made = with_splits(chests, training["seed"])[0] if chests.cases else []
    return {c.content: c.split for c in made} if split_digest(made) == training["splits"] else {}
