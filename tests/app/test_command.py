import io
import json
import socket
import subprocess
import sys

import films
import pytest
from PIL import Image
from pypdf import PdfReader

from covid_app.cli import main
from covid_app.errors import UnusableRequest
from covid_app.launch import running
from covid_models.runtime.lanes import MANY


@pytest.fixture
def folder(tmp_path, png):
    root = tmp_path / "films"
    (root / "ward").mkdir(parents=True)
    files = {"a.png": png, "cut.png": png[:500], "noise.png": films.noise(), "ward/a.png": png}
    for name, data in (files | {".DS_Store": b"x"}).items():
        (root / name).write_bytes(data)
    return root


def test_json_has_one_line_a_file_and_a_bad_file_stops_nothing(folder, capsys, model, png):
    assert main(["predict", str(folder), str(folder / "absent"), "--json"]) == 1
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["status"] for line in lines] == ["ok", "error", "refused", "ok", "error"]
    reading = {"dam-net": model.predict(png).to_dict()}
    assert lines[0] == {"file": str(folder / "a.png"), "status": "ok", "models": reading}
    assert "cut off" in lines[1]["reason"]


def test_a_long_folder_is_answered_in_order(tmp_path, pixels, model, capsys):
    for number in range(MANY):
        (tmp_path / f"{number:02}.png").write_bytes(films.picture(pixels[number:]))
    assert main(["predict", str(tmp_path), "--json"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for line, path in zip(lines, sorted(tmp_path.iterdir()), strict=True):
        assert line["file"] == str(path)
        alone = model.predict(path).probabilities
        assert line["models"]["dam-net"]["probabilities"] == pytest.approx(alone, abs=2e-4)


def test_all_models_come_with_a_consensus(folder, capsys, models):
    assert main(["predict", str(folder / "a.png"), "--model", "all", "--json"]) == 0
    line = json.loads(capsys.readouterr().out)
    assert list(line["models"]) == [model.name for model in models]
    assert line["consensus"].keys() - {"doubt"} == {
        "label",
        "uncertain",
        "abnormal",
        "probabilities",
    }


def test_overlays_never_replace_a_file_and_are_not_read_back(folder, capsys, pixels):
    for _ in range(2):
        main(["predict", str(folder), "--overlays", str(folder / "out"), "--json"])
    assert len(capsys.readouterr().out.splitlines()) == 8
    sizes = [Image.open(path).size for path in (folder / "out").iterdir()]
    assert sizes == [pixels.shape[::-1]] * 4


def test_overlays_beside_their_films_are_not_read_back(folder, capsys):
    for _ in range(2):
        main(["predict", str(folder), "--overlays", str(folder), "--json"])
    assert len(capsys.readouterr().out.splitlines()) == 8


def test_linked_folders_are_read_once(folder, tmp_path, png, capsys):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "far.png").write_bytes(png)
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    (folder / "ward" / "loop").symlink_to(folder)
    main(["predict", str(folder), "--json"])
    names = [json.loads(line)["file"] for line in capsys.readouterr().out.splitlines()]
    assert len(names) == 5 and str(folder / "link" / "far.png") in names


def test_a_name_outside_the_outputs_encoding_stops_nothing(tmp_path, png, monkeypatch):
    for name in ("a胸.png", "b.png"):
        (tmp_path / name).write_bytes(png)
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["predict", str(tmp_path)]) == 0
    assert b"a\\u80f8.png" in out.buffer.getvalue() and b"b.png" in out.buffer.getvalue()


def test_a_busy_port_is_named():
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(UnusableRequest, match="is in use"),
        running(port=busy.getsockname()[1]),
    ):
        pass


def test_a_file_name_stays_text(tmp_path, png, capsys):
    (tmp_path / "a\x1b[2J\nb.png").write_bytes(png)
    assert main(["predict", str(tmp_path)]) == 0
    assert "a\\x1b[2J\\nb.png\n" in capsys.readouterr().out


def test_an_unknown_model_is_named(folder, capsys):
    assert main(["predict", str(folder), "--model", "damnet"]) == 2
    assert "'damnet' is neither a folder nor one of dam-net" in capsys.readouterr().err


def test_help_loads_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "covid_app", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout and "torch" not in done.stderr


def test_the_report_is_one_page_with_no_identity(tmp_path, pixels, models):
    marked = pixels.copy()
    marked[-30:, :150] = 255  # where a name would be burnt in
    (tmp_path / "Zyxwv.dcm").write_bytes(films.dicom(marked))
    words = "<b>Größe</b> & more. " * 70
    command = ["report", str(tmp_path / "Zyxwv.dcm"), "--impression", words, "--out"]
    assert main([*command, str(tmp_path / "a.pdf")]) == 0
    (page,) = PdfReader(tmp_path / "a.pdf").pages
    text = page.extract_text()
    assert all(model.version in text for model in models)
    assert "<b>Größe</b> & more." in text and "does not rule out" in text
    assert "Zyxwv" not in text and films.PATIENT_ID not in text
    assert b"Zyxwv" not in (tmp_path / "a.pdf").read_bytes()
    assert all(image.image.height < 0.9 * len(pixels) for image in page.images)

    assert main([*command, str(tmp_path / "a.pdf")]) == 2  # it would replace the first
    assert main([*command, str(tmp_path / "b.pdf"), "--whole-film", "--model", "mksc"]) == 0
    assert PdfReader(tmp_path / "b.pdf").pages[0].images[0].image.height == len(pixels)
