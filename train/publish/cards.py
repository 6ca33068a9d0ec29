"""The README.md of a weights folder."""

from pathlib import Path

from huggingface_hub import ModelCard, ModelCardData

from covid_eval import tables
from covid_eval.tables import Figures
from covid_models.model import Model
from covid_models.storage import store

LICENCE = "cc-by-nc-sa-4.0"  # of the shipped weights, and so of all that start from them
# The weights that release 0.1.0 shipped. Their config.json names no licence.
FIRST_RELEASE = ("f289220e8114", "6b369c0b0e93", "f799255a993d", "3b07154919f2", "16e8d4db163c")
USE = (
    "It is for research and teaching, and is not a medical device. It has not been tested "
    "prospectively. Where the source of a film gives its label away, as in public collections, "
    "`val` and `test` figures flatter a model. Only `external` films come from hospitals that it "
    "never saw."
)


def licence_of(folder: Path) -> str | None:
    """Ours for our weights and those that started from them. Users license their own models."""
    stored = store.read_config(folder)
    shipped = [store.SHIPPED / name for name in (*store.MODELS, "scout")]
    ours = {*FIRST_RELEASE, *(store.read_config(each)["sha256"][:12] for each in shipped)}
    return LICENCE if stored["sha256"][:12] in ours else stored.get("licence")


def _card(title: str, text: str, licence: str | None) -> str:
    front = ModelCardData(license=licence, tags=["chest-x-ray", "covid-19"])
    page = "---\n{{ card_data }}\n---\n# {{ title }}\n\n{{ text }}\n"
    card = ModelCard.from_template(front, template_str=page, title=title, text=text)
    return f"{str(card).rstrip()}\n"


def model_card(model: Model, figures: Figures) -> str:
    network, training = model.network, model.stored.get("training", {})
    parameters = sum(parameter.numel() for parameter in network.parameters())
    stored = (model.folder / store.TENSORS).stat().st_size
    start = f"ImageNet ({network.imagenet})" if network.imagenet else "scratch"
    if model.config.listing.backbone:
        start = f"the pretrained {model.config.architecture}"
    if network.frozen_layers:
        start += f", convolutions frozen{' up to the last block' * model.config.last_block}"
    start += f", with {training['teacher']} as its teacher" if "teacher" in training else ""
    needed = ", ".join(f"{name} {p:.1%}" for name, p in model.config.thresholds.items())
    facts = [
        ["Classes", ", ".join(model.classes)],
        ["Size", f"{parameters / 1e6:.1f} M parameters; {stored / 1e6:.1f} MB of trained weights"],
        ["Version", model.version],
        ["Trained from", start],
        ["Probability that a firm call needs", needed],
    ]
    runs = [["Recipe", _settings(training)]]
    if "start_from" in training:
        runs.append(["Earlier run", _settings(training["start_from"])])
    text = (
        f"{model.config.listing.title} reads a frontal chest X-ray. {USE}\n\n"
        f"{tables.table(['', ''], facts)}\n\n{tables.measurements(figures)}\n\n"
        f"## Training\n\n{tables.table(['', ''], runs)}"
    )
    return _card(tables.as_text(model.title), text, licence_of(model.folder))


def _settings(training: Figures) -> str:
    return ", ".join(
        f"{k}={v}" for k, v in training.items() if not isinstance(v, list | tuple | dict)
    )


def consensus_card(figures: Figures) -> str:
    text = (
        "A weighted sum of the models' log probabilities. Each set of shipped models has its own "
        f"weights, fitted on `val`; the figures are for all four. {USE}"
    )
    return _card("Consensus", f"{text}\n\n{tables.measurements(figures)}", LICENCE)


def scout_card(folder: Path, figures: Figures) -> str:
    text = (
        "The network that sees every picture first. It refuses what is not one frontal chest film, "
        "puts a film upright, and outlines lungs and opacities. It is for research and teaching, "
        "and is not a medical device."
    )
    return _card("Scout", f"{text}\n\n{tables.scout(figures)}", licence_of(folder))
