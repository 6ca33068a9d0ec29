"""What `covid-cxr report` and `fetch` do."""

from collections.abc import Sequence
from pathlib import Path

from covid_app.chosen import load_chosen
from covid_app.errors import UnusableRequest
from covid_models import MODELS, find_chest, load
from covid_models.chest import shipped_finder
from covid_models.files import cache_folder


def report(
    film: Path, out: Path, names: Sequence[str] | None, impression: str, whole: bool
) -> None:
    from covid_app.report import write_report

    if out.exists():
        raise UnusableRequest(f"{out} exists already. Choose another --out.")
    chest = find_chest(film)
    readings = {model: model.explain(chest) for model in load_chosen(names or ["all"])}
    pdf = write_report(readings, impression, whole)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(pdf)


def fetch() -> None:
    shipped_finder()
    for model in map(load, MODELS):
        if model.config.listing.fetches:
            model.network  # noqa: B018 - its graph may be there without the layers themselves
    print(f"Every model now works without a network. What they need is in {cache_folder()}")
