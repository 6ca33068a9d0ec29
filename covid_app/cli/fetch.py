"""`covid-cxr fetch`: get all that an offline machine needs."""

import sys
from argparse import Namespace

from covid_app.examples import download_all, published_cases
from covid_models import MODELS, load
from covid_models.scout import shipped_detector
from covid_models.storage.files import cache_folder


def run(_: Namespace) -> int:
    shipped_detector()
    for model in map(load, MODELS):
        if model.config.listing.fetches:
            model.network  # noqa: B018 - its graph may be there without the layers themselves
    print(f"Every model now works without a network. What they need is in {cache_folder()}")
    failed = download_all(published_cases())
    for name, cause in failed.items():
        print(f"{name} was not downloaded. {cause}", file=sys.stderr)
    return int(bool(failed))
