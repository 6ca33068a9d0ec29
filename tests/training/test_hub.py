import json
import shutil
import threading

import films
import pytest
from hub_stand_in import Hub
from huggingface_hub import constants
from quick import fit_quickly

from covid_app.cli import main as covid_cxr
from covid_models import UnusableWeights, load
from covid_models.storage import store
from train.__main__ import main


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
        for name, value in {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_TOKEN_PATH": str(tmp_path / "token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield hub
        hub.shutdown()


def test_a_model_goes_up_privately_and_comes_back(hub, trained, tmp_path, png, monkeypatch, capsys):
    assert main(["push", str(trained), "--repo", "me/it"]) == 0
    ((first, files),) = hub.commits.items()
    assert hub.repos == {"me/it": True}
    assert set(files) == {store.CONFIG, store.TENSORS, store.CARD, store.PLOTS}
    assert not any(b"-covid-0" in data or str(trained).encode() in data for data in files.values())
    expected = load(trained).predict(png).to_dict()
    assert load("me/it").predict(png).to_dict() == expected

    assert main(["push", str(store.SHIPPED / "lw-covidnet"), "--repo", "me/it"]) == 0
    assert load("me/it").version == load("lw-covidnet").version
    assert load("me/it", revision=first).version == load(trained).version
    with pytest.raises(UnusableWeights, match="did not send it"):
        load("me/other")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (tmp_path / "a.png").write_bytes(png)
    capsys.readouterr()
    assert covid_cxr(["predict", str(tmp_path / "a.png"), "--model", "me/it", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["models"]) == ["me/it"]


def test_a_dropped_download_gives_its_cause(hub, trained, monkeypatch):
    assert main(["push", str(trained), "--repo", "me/it"]) == 0
    hub.broken = True
    monkeypatch.setattr("time.sleep", lambda _: None)  # between the client's own tries
    with pytest.raises(UnusableWeights, match="did not send it"):
        load("me/it")


def test_a_public_repo_is_not_pushed_to_by_accident(hub, trained, capsys):
    hub.repos["me/it"] = False
    assert main(["push", str(trained), "--repo", "me/it"]) == 2
    assert "is public" in capsys.readouterr().err and not hub.commits
    assert main(["push", str(trained), "--repo", "me/it", "--public"]) == 0


def test_name_and_token_are_checked_before_training(hub, data, tmp_path, monkeypatch, capsys):
    assert fit_quickly(data, tmp_path / "out", "--push", "--repo", "no spaces") == 2
    assert "USER/NAME" in capsys.readouterr().err
    monkeypatch.delenv("HF_TOKEN")
    assert fit_quickly(data, tmp_path / "out", "--push", "--repo", "me/it") == 2
    assert "no Hub token" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_failed_push_loses_nothing(hub, data, trained, tmp_path, capsys):
    hub.broken, out = True, shutil.copytree(trained, tmp_path / "out")
    assert fit_quickly(data, out, "--push", "--repo", "me/it") == 2
    assert "Nothing here is lost" in capsys.readouterr().err
    assert load(out).version == load(trained).version


def test_the_space_holds_the_app_and_its_weights(hub):
    assert main(["space", "--repo", "me/demo"]) == 0
    (files,) = hub.commits.values()
    assert hub.repos == {"me/demo": True} and b"sdk: gradio" in files["README.md"]
    needed = {"app.py", "covid_app/ui/components/viewer.js", "weights/dam-net/model.safetensors"}
    assert needed <= set(files) and not any(name.startswith(("train", "tests")) for name in files)


def test_a_space_carries_her_cases_and_models_and_nothing_that_names_a_patient(
    hub, tmp_path, pixels
):
    for name in ("Zyxwv.dcm", "unnamed.dcm"):
        (tmp_path / name).write_bytes(films.dicom(pixels))
    (tmp_path / "cases.csv").write_text(
        "file,label,patient,ward,note\nZyxwv.dcm,covid,Zyxwv,Zyxwv,Look"
    )
    own = shutil.copytree(store.SHIPPED / "lw-covidnet", tmp_path / "mine")
    (own / "split.csv").write_text("Zyxwv")
    assert (
        main(
            [
                "space",
                "--repo",
                "me/demo",
                "--cases",
                str(tmp_path / "cases.csv"),
                "--model",
                str(own),
            ]
        )
        == 0
    )
    demo = {
        name: data for name, data in hub.commits.popitem()[1].items() if name.startswith("demo/")
    }
    assert {name for name in demo if "models" not in name} == {"demo/1.png", "demo/cases.csv"}
    assert "demo/models/1/mine/config.json" in demo and b"Look" in demo["demo/cases.csv"]
    assert not any(b"Zyxwv" in name.encode() + data for name, data in demo.items())


@pytest.mark.parametrize("status", [401, 402, 403])
def test_a_repo_that_exists_takes_a_push_when_making_one_is_refused(status, hub, trained, capsys):
    hub.creating, hub.repos["me/it"] = status, True
    assert main(["push", str(trained), "--repo", "me/it"]) == 0
    assert main(["space", "--repo", "me/new"]) == 2
    assert ("paid plan" in capsys.readouterr().err) == (status == 402)
