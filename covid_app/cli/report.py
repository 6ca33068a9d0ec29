"""`covid-cxr report`: write the PDF of one film."""

from argparse import Namespace

from covid_app.cli.models import load_chosen
from covid_app.errors import UnusableRequest
from covid_app.report import write_report
from covid_models import find_chest
from covid_models.storage.files import replacing


def run(options: Namespace) -> int:
    if options.out.exists():
        raise UnusableRequest(f"{options.out} exists already. Choose another --out.")
    chest = find_chest(options.film)
    readings = {model: model.explain(chest) for model in load_chosen(options.model or ["all"])}
    pdf = write_report(readings, options.impression, options.whole_film)
    with replacing(options.out) as draft:
        draft.write_bytes(pdf)
    return 0
