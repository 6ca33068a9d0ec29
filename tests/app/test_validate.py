"""Validation through the command and the page."""

import io
import zipfile

import films
import pytest
from openpyxl import Workbook
from playwright.sync_api import expect
from pypdf import PdfReader
from visitors import choose, downloaded, give, open_tab, rows_of

from covid_app.cli import main
from covid_eval.validation import local_calibration
from covid_models import load

WORDS = ["COVID+", "CAP"] * 5


@pytest.fixture(scope="module")
def site(tmp_path_factory, pixels):
    root = tmp_path_factory.mktemp("site")
    (root / "films").mkdir()
    book = Workbook()
    for row in [["Ward 7"], [], ["Bed", "Image", "Sex", "Diagnosis"]]:
        book.active.append(row)
    for number, word in enumerate([*WORDS, "CAP"]):
        book.active.append([number % 3, number + 100, "FM"[number % 2], word])
        name = f"{number + 100:05}.png" if number < len(WORDS) else "stray.png"
        (root / "films" / name).write_bytes(films.picture(pixels[3 * number :, 2 * number :]))
    book.save(root / "labels.xlsx")
    return root


@pytest.fixture
def few_patients_will_do(monkeypatch):
    monkeypatch.setattr(local_calibration, "LEAST_PATIENTS", 5)


def test_the_command(site, tmp_path, models, capsys, few_patients_will_do):
    command = [
        "validate",
        str(site / "films"),
        "--labels",
        str(site / "labels.xlsx"),
        "--out",
        str(tmp_path),
    ]
    assert main(command) == 2 and "'CAP'" in capsys.readouterr().err
    more = ["--map", "cap=pneumonia", "--by", "Sex", "--calibrate", "mksc", "--sensitivity", "0.6"]
    assert main([*command, *more]) == 0
    printed = capsys.readouterr()
    assert "Rows without a film (1): 110" in printed.err and "stray.png" in printed.err
    summary = {row["model"]: row for row in rows_of((tmp_path / "summary.csv").read_bytes())}
    assert list(summary) == [*(model.name for model in models), "consensus"]
    paths = sorted((site / "films").glob("0*"))
    for model in models[:2]:
        right = [
            model.predict(p).label == truth
            for p, truth in zip(paths, ["covid", "pneumonia"] * 5, strict=True)
        ]
        assert (summary[model.name]["films"], float(summary[model.name]["accuracy"])) == (
            "10",
            sum(right) / 10,
        )
    made = {path.name for path in tmp_path.iterdir()}
    assert {f"{p}.{k}" for p in ("roc", "confusion", "calibration") for k in ("svg", "png")} < made
    text = "".join(page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages)
    assert "too few films" in text and "Sex: F" in text and "00100" not in text
    local = load(tmp_path / "mksc-local")
    assert sum(local.predict(path).label == "covid" for path in paths[::2]) == 4
    assert local.version == models[1].version and local.fingerprint != models[1].fingerprint


def test_class_folders_in_a_zip_need_no_sheet(png, tmp_path):
    (tmp_path / "a.zip").write_bytes(
        films.zipped({"set/Normal/a.png": png, "set/Normal/b.png": b"no"})
    )
    assert (
        main(["validate", str(tmp_path / "a.zip"), "--model", "mksc", "--out", str(tmp_path)]) == 0
    )
    (row,) = rows_of((tmp_path / "summary.csv").read_bytes())
    assert (row["films"], row["sensitivity"], row["ppv"]) == ("1", "", "") and row["specificity"]


def test_too_few_films_to_calibrate_still_give_their_report(png, tmp_path, capsys):
    (tmp_path / "a.zip").write_bytes(films.zipped({"set/COVID/a.png": png}))
    command = ["validate", str(tmp_path / "a.zip"), "--model", "mksc", "--calibrate", "mksc"]
    assert main([*command, "--out", str(tmp_path)]) == 2
    assert "needs 20 patients" in capsys.readouterr().err and (tmp_path / "report.pdf").is_file()


def test_the_tab(new_page, site, few_patients_will_do):
    page, other = new_page(), new_page()
    give(page, {"labels.xlsx": (site / "labels.xlsx").read_bytes()})
    expect(page.locator("#validate")).to_contain_text("Now drop the films")
    page.locator("[name=folder]").set_input_files(site / "films")
    expect(page.get_by_label("The sheet's label column")).to_have_value(
        "Diagnosis", timeout=120_000
    )
    expect(page.locator("#validation-problems")).to_contain_text(
        "Films without a row (1): films/stray.png"
    )
    expect(page.locator("#summary")).to_be_hidden()
    choose(page, "#validate", "“CAP” means", "Other pneumonia")
    expect(page.locator("#summary")).to_contain_text("Consensus", timeout=120_000)
    expect(page.locator("#plots img")).to_have_count(3)
    choose(page, "#validate", "Figures by", "Sex")
    expect(page.locator("#subgroups")).to_contain_text("Sex: F")
    page.get_by_role("button", name="Calibrate", exact=True).click()
    expect(page.locator("#drop-zone .notice")).to_contain_text("needs 20 patients")
    page.get_by_label("sensitivity to aim for").fill("60")
    page.get_by_role("button", name="Calibrate", exact=True).click()
    expect(page.locator("#calibration")).to_contain_text("by cross-validation")
    weights = zipfile.ZipFile(io.BytesIO(downloaded(page, "Download the calibrated model")))
    assert "dam-net-local/config.json" in weights.namelist()
    assert (
        "report.pdf"
        in zipfile.ZipFile(io.BytesIO(downloaded(page, "Download the report, tables"))).namelist()
    )
    page.locator("#validated").get_by_text("films/001").last.click()
    expect(page.locator("#consensus")).to_contain_text("films/001")
    open_tab(page, "Read")
    page.locator("#read").get_by_label("dam-net-local").check()
    expect(page.locator("#read")).to_contain_text("is calibrated locally")
    expect(other.get_by_label("dam-net-local")).to_have_count(0)

    page.locator("#read figure canvas").press("1")  # her own label goes before the sheet's
    open_tab(page, "Teach")
    page.get_by_label("My films from Validate").check()
    expect(page.locator("#case")).to_contain_text("Film 1")
    page.locator("#teach").get_by_label("COVID-19", exact=True).check()
    page.get_by_role("button", name="Answer and reveal").click()
    expect(page.locator("#truth")).to_contain_text("It is:")
    open_tab(page, "Validate")
    expect(page.locator("#summary")).to_contain_text("You, blind")
    expect(page.locator("#validate")).to_contain_text("1 normal")
