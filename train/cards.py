"""The README.md of a weights folder."""

from covid_models import store
from covid_models.model import Model
from train import tables
from train.tables import Figures

FRONT = "---\nlicense: cc-by-nc-sa-4.0\ntags: [chest-x-ray, covid-19]\n---\n"
USE = (
    "It is for non-commercial research and teaching, and is not a medical device. It has not been "
    "tested prospectively, nor on COVID-19 in children. Where the source of a film gives its label "
    "away, as in public collections, `val` and `test` figures flatter a model. Only `external` "
    "films come from hospitals that it never saw."
)


def model_card(model: Model, figures: Figures) -> str:
    network = model.network
    training = model.stored.get("training", {})
    parameters = sum(parameter.numel() for parameter in network.parameters())
    stored = (model.folder / store.TENSORS).stat().st_size
    start = f"ImageNet ({network.imagenet})" if network.imagenet else "scratch"
    start += f", with {training['teacher']} as its teacher" if "teacher" in training else ""
    facts = [
        ["Classes", ", ".join(model.classes)],
        ["Size", f"{parameters / 1e6:.1f} M parameters; {stored / 1e6:.1f} MB of trained weights"],
        ["Version", model.version],
        ["Trained from", start + (", convolutions frozen" if network.frozen_layers else "")],
        ["Recipe", _settings(training)],
        ["Uncertain", f"when no class reaches {model.config.calibration.confident:.0%}"],
    ]
    if "start_from" in training:
        facts.insert(4, ["Earlier run", _settings(training["start_from"])])
    return (
        f"{FRONT}# {tables.as_text(model.title)}\n\n"
        f"{model.config.listing.title} reads a frontal chest X-ray. {USE}"
        f"\n\n{tables.table(['', ''], facts)}\n\n{tables.measurements(figures)}\n"
    )


def _settings(training: Figures) -> str:
    return ", ".join(f"{k}={v}" for k, v in training.items() if not isinstance(v, list | dict))


def consensus_card(figures: Figures) -> str:
    return (
        f"{FRONT}# Consensus\n\nA weighted sum of the models' log probabilities. Each set of "
        "shipped models has its own weights, fitted on `val`; the figures are for all four. "
        f"{USE}\n\n{tables.measurements(figures)}\n"
    )


def scout_card(figures: Figures) -> str:
    return (
        f"{FRONT}# Scout\n\nThe network that sees every picture first. It refuses what is not a "
        "frontal chest film, puts a film upright, and outlines lungs and opacities. It is for "
        "non-commercial research and teaching, and is not a medical device.\n\n"
        f"{tables.scout(figures)}\n"
    )
