"""Publish a model, or the app as a Space, each in one commit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import cv2
from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import validate_repo_id

from covid_eval.csv_io import read_table, table_bytes
from covid_eval.spellings import COLUMNS, class_named, first_of
from covid_models import RefusedFilm, UnreadableFilm, load
from covid_models.errors import DataError
from covid_models.imaging.reader import read_film
from covid_models.storage import store

from . import cards

ROOT = Path(__file__).parents[2]
# Named by pattern, so that a film left in the checkout cannot go up with the app.
SPACE_FILES = (
    "app.py",
    "requirements.txt",
    "LICENSE",
    "covid_app/**/*.py",
    "covid_app/cases.csv",
    *(f"covid_app/ui/**/*.{suffix}" for suffix in ("css", "html", "js")),
    "covid_eval/**/*.py",
    "covid_models/**/*.py",
    "weights/LICENSE.md",
    *(
        f"weights/{folder}/{name}"
        for folder in (*store.MODELS, "scout", "consensus")
        for name in (store.CONFIG, store.TENSORS, store.CARD, store.PLOTS)
    ),
)
CASE_COLUMNS = ("finding", "note", "notes", "day", "box", "licence", "credit")
SPACE_CARD = """---
title: Chest X-ray reader
sdk: gradio
sdk_version: {gradio}
python_version: "3.12"
app_file: app.py
license: cc-by-nc-sa-4.0
---
For research and teaching. Not for diagnosis. Do not upload a film that identifies a patient.
"""


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # the client raises its own errors and its HTTP library's
        raise DataError(f"The Hub did not take {repo}. Nothing here is lost. {error}") from None


def open_repo(repo: str, public: bool, kind: str = "model") -> None:
    """Check the name and the token by making the repo, or by finding it as private as asked."""
    try:
        validate_repo_id(repo)
        _user, _name = repo.split("/")
    except ValueError:
        raise DataError(f"{repo!r} is not a repo name. Give USER/NAME.") from None
    if not get_token():
        raise DataError("There is no Hub token. Run `hf auth login`, or set HF_TOKEN.")
    sdk = "gradio" if kind == "space" else None
    with _explained(repo):
        try:
            # With exist_ok, the client copes with a token that may write but not create.
            HfApi().create_repo(
                repo, private=not public, repo_type=kind, space_sdk=sdk, exist_ok=True
            )
        except HfHubHTTPError as error:
            if error.response.status_code == 402:
                raise DataError(
                    f"The Hub did not make {repo}: a Gradio Space needs a paid plan."
                ) from None
            raise
        if not public and not HfApi().repo_info(repo, repo_type=kind).private:
            raise DataError(f"{repo} is public. Add --public, or choose another.")


def _commit(repo: str, kind: str, files: Mapping[str, Path | bytes]) -> None:
    operations = [CommitOperationAdd(name, content) for name, content in files.items()]
    with _explained(repo):
        done = HfApi().create_commit(
            repo, operations, commit_message=f"Publish the {kind}", repo_type=kind
        )
    print(f"Published {done.commit_url}")


def push_model(folder: Path, repo: str, public: bool) -> None:
    """Four files go up, and none holds a film, a file name or a patient id."""
    model = load(folder)
    if not model.stored.get("figures"):
        raise DataError(f"{folder} has no figures. Run `python -m train evaluate --record` first.")
    model.name = repo
    files: dict[str, Path | bytes] = {
        name: folder / name
        for name in (store.CONFIG, store.TENSORS, store.PLOTS)
        if (folder / name).is_file()
    }
    files[store.CARD] = cards.model_card(model, model.stored["figures"]).encode()
    open_repo(repo, public)
    _commit(repo, "model", files)


def push_space(repo: str, public: bool, sheet: Path | None, models: Sequence[str]) -> None:
    if not (ROOT / "app.py").is_file():
        raise DataError("A Space is made from a clone of the project. Run this in one.")
    paths = (path for pattern in SPACE_FILES for path in ROOT.glob(pattern))
    files: dict[str, Path | bytes] = {path.relative_to(ROOT).as_posix(): path for path in paths}
    files["README.md"] = SPACE_CARD.format(gradio=version("gradio")).encode()
    for number, model in enumerate(map(load, models), 1):
        own = (
            model.folder / name for name in (store.CONFIG, store.TENSORS, store.CARD, store.PLOTS)
        )
        folder = f"demo/models/{number}/{model.name.rpartition('/')[2]}"
        files |= {f"{folder}/{path.name}": path for path in own if path.is_file()}
    if sheet:
        files |= _cases(sheet)
    open_repo(repo, public, "space")
    _commit(repo, "space", files)


def _cases(sheet: Path) -> dict[str, bytes]:
    """The films that the sheet names, as numbered bare pixels, with no header or patient id."""
    files, rows, patients = {}, [], dict[str, str]()
    for number, row in enumerate(read_table(sheet, COLUMNS["image"], COLUMNS["label"]), 1):
        file, label = (first_of(row, column) for column in ("image", "label"))
        try:
            pixels = read_film(sheet.parent / file.replace("\\", "/")).pixels
        except (RefusedFilm, UnreadableFilm) as error:
            raise DataError(f"Case {number} of {sheet}: {error}") from None
        files[f"demo/{number}.png"] = cv2.imencode(".png", pixels)[1].tobytes()
        patient = row.get("patient") and patients.setdefault(row["patient"], str(number))
        rows.append([f"{number}.png", class_named(label), patient, *map(row.get, CASE_COLUMNS)])
    return files | {
        "demo/cases.csv": table_bytes(["file", "label", "patient", *CASE_COLUMNS], rows)
    }
