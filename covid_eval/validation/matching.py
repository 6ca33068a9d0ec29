"""Which file a cell of a sheet means: by path, by name with or without its suffix, or by
accession number."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from covid_models.imaging.film import Study
from covid_models.imaging.reader import SUFFIXES
from covid_models.model import Model
from covid_models.prediction import Prediction


@dataclass(eq=False)
class Item:
    """One of a site's files."""

    name: str
    status: str = "ok"  # or "refused", "error" or "set aside"
    reason: str = ""
    study: Study = field(default_factory=Study)
    readings: dict[Model, Prediction] = field(default_factory=dict)
    label: str = ""  # given by hand, which goes before a sheet's
    blind_call: str = ""  # what the radiologist said of it without seeing the label


def _parts(path: str) -> list[str]:
    """From the file's name up to the top folder."""
    return re.split(r"[/\\]+", unicodedata.normalize("NFKC", path).strip().casefold())[::-1]


def _bare(name: str) -> str:
    """Without a film's suffix, and without the leading zeros that Excel drops from a number."""
    stem, dot, suffix = name.rpartition(".")
    name = stem if dot + suffix in SUFFIXES else name
    return name.lstrip("0") or "0" if name.isdecimal() else name


class FilmIndex:
    def __init__(self, items: Iterable[Item]) -> None:
        # A film is listed under every tail of its path, so 10,000 files named IM1 cost no more.
        self._found: dict[tuple[str, ...], list[Item]] = {}
        for item in items:
            name, *folders = _parts(item.name)
            accession = item.study.accession.casefold()
            keys = {
                (way, spelling, *folders[:depth])
                for way, spelling in (("name", name), ("bare", _bare(name)))
                for depth in range(len(folders) + 1)
            }
            for key in keys | ({("accession", _bare(accession))} if accession else set()):
                self._found.setdefault(key, []).append(item)

    def find(self, cell: str) -> tuple[list[Item], int]:
        """The files that fit best, and how well."""
        name, *folders = _parts(cell)
        tails = [folders[:depth] for depth in range(len(folders), -1, -1)]
        keys = [
            (way, spelling, *tail)
            for tail in tails
            for way, spelling in (("name", name), ("bare", _bare(name)))
        ]
        for key in [*keys, ("accession", _bare(cell.strip().casefold()))] if name else []:
            if found := self._found.get(key):
                # A study's lateral view does not make its frontal one ambiguous.
                films = (
                    found if len(found) == 1 else [i for i in found[:50] if i.status != "set aside"]
                )
                return films or found[:1], 2 * len(key) + (key[0] == "name")
        return [], 0
