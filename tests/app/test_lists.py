"""Worklist and Timeline, in a browser."""

import re

import films
import pytest
from playwright.sync_api import expect
from visitors import choose, downloaded, give, open_tab, rows_of, wait_until_ready

from covid_app.server import registry
from covid_models import UnusableWeights

HOSTILE = "=1+1 <img src=x onerror=alert(1)>.png"
DROP_JUNK = """(input, count) => {
    const junk = new DataTransfer();
    for (let n = 0; n < count; n++) junk.items.add(new File(["x"], `${n}`));
    input.files = junk.files;
    input.dispatchEvent(new Event("change"));
}"""


@pytest.mark.parametrize("tab", ["Read", "Compare"])
def test_several_files_on_a_fresh_page_make_a_worklist(new_page, tab, png, pixels):
    page = new_page(tab)
    ward = films.zipped({"ward/IM1": films.dicom(pixels[30:]), "notes.txt": b"hello"})
    give(page, {"0.png": films.noise(), HOSTILE: png, "ward.zip": ward})
    expect(page.locator("#count")).to_have_text("2 read, 1 not read, 1 set aside")
    rows = rows_of(downloaded(page, "Export CSV"))
    assert {row["file"] for row in rows[:2]} == {f"'{HOSTILE}", "ward.zip/ward/IM1"}
    assert {row["status"] for row in rows[2:]} == {"refused", "set aside"}
    page.locator("#films").get_by_text(HOSTILE).last.click()
    expect(page.locator("#read canvas[data-overlay=true]")).to_have_attribute("data-film", HOSTILE)


def test_all_models_a_filter_the_next_film_a_reload_and_clear(new_page, png, pixels, models):
    page = new_page("Worklist")
    give(page, {"a.png": png, "cut.png": films.picture(pixels[:200])})
    for model in models[1:]:
        page.locator("#worklist").get_by_label(model.title).check()
    expect(page.locator("#films")).to_contain_text("VGG-16", timeout=120_000)
    expect(page.locator("#count")).to_have_text("2 read, 0 not read")
    rows = [row for row in rows_of(downloaded(page, "Export CSV")) if row["file"] == "a.png"]
    assert [row["model"] for row in rows] == [*(model.name for model in models), "consensus"]
    for row, model in zip(rows, models, strict=False):
        assert float(row["covid"]) == pytest.approx(
            model.predict(png).probabilities["covid"], abs=2e-4
        )
    expect(page.locator("#films")).to_contain_text("Part of the lungs is cut off")
    page.locator("#worklist").get_by_label("Not read").check()
    expect(page.locator("#films")).not_to_contain_text("a.png")
    page.locator("#worklist").get_by_label("All", exact=True).check()
    page.locator("#films").get_by_text("a.png").last.click()
    expect(page.locator("#consensus")).to_contain_text("a.png")
    page.locator("#compare button:enabled", has_text=re.compile("Next|Previous")).click()
    expect(page.locator("#consensus")).to_contain_text("cut.png")
    open_tab(page, "Worklist")
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Keep").click()
    page.reload()
    wait_until_ready(page)
    expect(page.locator("#count")).to_have_text("2 read, 0 not read")
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Remove all films").click()
    expect(page.get_by_text("Drop films, a folder or a zip here")).to_be_visible()


def test_a_list_goes_on_after_a_pause_a_lost_network_and_a_proxys_503(new_page, tmp_path, png):
    for name in [*range(40), ".DS_Store"]:
        (tmp_path / f"{name}.png").write_bytes(png)
    page = new_page("Worklist")
    page.route(
        "**/cxr/files*", lambda route: route.fulfill(status=503, body="Bad gateway"), times=3
    )
    page.locator("[name=folder]").set_input_files(tmp_path)
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#count")).to_contain_text("paused")
    page.get_by_role("button", name="Go on").click()
    expect(page.locator("#count")).not_to_contain_text("paused")
    page.context.set_offline(True)
    expect(page.locator("#drop-zone .notice")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.locator("#count")).to_have_text("40 read, 0 not read")
    with page.expect_response("**/cxr/sent"):
        page.locator("[name=folder]").set_input_files(tmp_path)
    expect(page.locator("#count")).to_have_text("40 read, 0 not read")


def test_a_model_that_fails_leaves_the_finished_readings(new_page, server, png, monkeypatch):
    def refuse(_):
        raise UnusableWeights("No network.")

    monkeypatch.setattr(registry, "load", refuse)
    monkeypatch.setattr(server[1].models, "_loaded", {"dam-net": server[1].models["dam-net"]})
    monkeypatch.setattr(server[1].models, "_failed", {})
    page = new_page("Worklist")
    give(page, {"a.png": png, "b.png": png})
    page.locator("#worklist").get_by_label("VGG-16").check()
    page.locator("#worklist").get_by_label("DAM-Net").uncheck()
    expect(page.locator("#count")).to_contain_text("No network.")
    assert {row["model"] for row in rows_of(downloaded(page, "Export CSV"))} == {"dam-net"}


def test_past_its_limit_a_worklist_takes_nothing(new_page):
    page = new_page("Worklist")
    page.locator("#drop-zone [name=files]").evaluate(DROP_JUNK, 10_001)
    expect(page.locator("#drop-zone .notice")).to_contain_text("at most 10,000 files")


def test_a_pacs_export_gives_one_row_a_study(new_page, pixels):
    def image(study, crop, **header):
        return films.dicom(
            pixels[crop:], StudyInstanceUID=f"1.2.{study}", AccessionNumber=f"A{study}", **header
        )

    export = {
        "1/IM1": image(1, 0, ViewPosition="AP"),
        "1/IM2": image(1, 5, ViewPosition="PA", StudyDate="20210304"),
    }
    export |= {"2/IM1": image(2, 9), "AUTORUN.INF": b"[autorun]", "DICOMDIR": b"x"}
    page = new_page()
    give(page, {"cd.zip": films.zipped(export)})
    expect(page.locator("#count")).to_have_text("2 read, 0 not read, 2 set aside")
    rows = rows_of(downloaded(page, "Export CSV"))
    assert {(r["accession"], r["view"], r["date"]) for r in rows[:2]} == {
        ("A1", "PA", "2021-03-04"),
        ("A2", "", ""),
    }


def test_the_timeline_goes_by_time_and_keeps_typed_days(new_page, pixels):
    def on(day, crop, hour="120000", **header):
        return films.dicom(pixels[crop:], StudyDate=f"202003{day:02}", StudyTime=hour, **header)

    def titles(*starts):
        expect(page.locator("#timeline figure h3")).to_contain_text(list(starts))

    page = new_page("Timeline")
    late = on(11, 0, "180000", ViewPosition="AP", PatientID="other")
    give(
        page,
        {
            "p.zip": films.zipped(
                {"a": late, "b": on(11, 3, "080000"), "c": on(2, 6, ViewPosition="PA")}
            )
        },
    )
    titles("Day 0: p.zip/c", "Day 9: p.zip/b", "Day 9: p.zip/a")
    expect(page.locator("#timeline-flag")).to_contain_text("Another patient's: p.zip/a")
    expect(page.locator("#timeline-flag")).to_contain_text("projections differ")
    expect(page.locator("#timeline .vega-embed")).to_have_count(2)
    page.get_by_label("Day of p.zip/b").fill("20")
    titles("Day 0: p.zip/c", "Day 9: p.zip/a", "Day 20: p.zip/b")
    give(page, {"d": on(1, 9)})
    titles("Day -1: d", "Day 0: p.zip/c", "Day 9: p.zip/a", "Day 20: p.zip/b")
    choose(page, "#timeline", "Remove a film", "p.zip/c")
    expect(page.locator("#timeline figure")).to_have_count(3)
    titles("Day -1: d", "Day 9: p.zip/a", "Day 20: p.zip/b")
    expect(page.get_by_label("Day of p.zip/b")).to_have_value("20")
