import csv
import io

import films
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from covid_app import phrases

HOSTILE = "=1+1 <img src=x onerror=alert(1)>.png"
DROP_JUNK = """(input, count) => {
    const junk = new DataTransfer();
    for (let n = 0; n < count; n++) junk.items.add(new File(["x"], `${n}`));
    input.files = junk.files;
    input.dispatchEvent(new Event("change"));
}"""


@pytest.fixture
def new_page(browser, server):
    """Each page is a browser of its own. Any script error or outside request fails the test."""
    contexts, faults = [], []

    def note(request):
        if not request.url.startswith((server[0], "blob:", "data:")):
            faults.append(request.url)

    def new_page(tab="Read", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", note)
        page.goto(server[0])
        page.get_by_role("tab", name=tab, exact=True).click()
        if tab != "Models":
            page.wait_for_selector(f".{tab.lower()}[data-ready]")
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


def give(page, tab, named):
    files = [{"name": name, "mimeType": "", "buffer": data} for name, data in named.items()]
    page.locator(f".{tab} .drop input").set_input_files(files)


def shown(canvas):
    canvas.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    data = canvas.evaluate("async c => [...await (await fetch(c.toDataURL())).bytes()]")
    return np.asarray(Image.open(io.BytesIO(bytes(data))).convert("RGBA")).astype(int)


def test_a_real_dicom_gets_its_prediction_and_overlay(new_page, model):
    page, seen = new_page(), model.explain(films.CHEST)
    give(page, "read", {"IM0001": films.CHEST.read_bytes()})
    expect(page.locator(".read .headline")).to_have_text(phrases.headline(seen))
    expect(page.locator(".read .bars b")).to_have_text(
        [phrases.percent(p) for p in seen.probabilities.values()]
    )
    expect(page.locator(".read .bars")).to_contain_text("No pneumonia pattern")
    expect(page.get_by_text("Not for diagnosis")).to_have_count(1)
    canvas = page.locator(".read canvas[data-overlay=true]")
    page.locator(".read [name=lungs]").uncheck()
    drawn = shown(canvas)
    rows, columns = np.nonzero(drawn[..., 3] == 255)
    drawn = drawn[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1, :3]
    expected = np.asarray(seen.overlay().resize(drawn.shape[1::-1])).astype(int)
    colour, expected_colour = np.ptp(drawn, axis=2), np.ptp(expected, axis=2)
    assert colour.max() > 40 and np.corrcoef(colour.ravel(), expected_colour.ravel())[0, 1] > 0.97

    asked = []
    page.on("request", lambda request: asked.append(request.url) if "/cxr/" in request.url else 0)
    page.locator(".read [name=target]").select_option("covid")
    expect(page.locator(".read figcaption")).to_contain_text("COVID-19")
    page.locator(".read [name=method]").select_option("Channel attention")
    expect(page.locator(".read [data-part=note]")).to_contain_text("not evidence of disease")
    page.locator(".read [name=opacity]").fill("0")
    assert np.ptp(shown(canvas)[..., :3], axis=2).max() == 0
    assert asked == []


def test_the_viewer_by_keyboard(new_page):
    page = new_page()
    page.get_by_role("button", name="Try the example film").press("Enter")
    page.wait_for_selector(".read canvas[data-overlay=true]")
    canvas = page.locator(".read .viewer canvas")
    canvas.press("o")
    plain = shown(canvas)
    film = plain[..., 3] == 255
    assert np.ptp(plain[..., :3], axis=2).max() == 0
    canvas.press("i")
    assert np.abs(255 - shown(canvas) - plain)[film][:, 0].mean() < 2
    canvas.press("i")
    page.locator(".read [name=window]").fill("0.4")
    assert shown(canvas)[film][:, 0].std() > 1.3 * plain[film][:, 0].std()
    for key in "++++":
        canvas.press(key)
    expect(canvas).to_have_attribute("data-picture", "full")
    zoomed = shown(canvas)
    canvas.press("ArrowLeft")
    assert (shown(canvas) != zoomed).any()


def test_a_refusal_replaces_the_last_reading_and_a_name_stays_text(new_page, png):
    page = new_page(viewport={"width": 375, "height": 700}, color_scheme="dark")
    give(page, "read", {"a.png": png})
    expect(page.locator(".read .headline")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    give(page, "read", {HOSTILE: films.noise()})
    expect(page.locator(".read .problem")).to_contain_text(f"{HOSTILE}: This is not a frontal")
    expect(page.locator(".read .headline")).to_have_count(0)


def test_the_worth_of_a_call_follows_the_prevalence(new_page, model):
    page, measured = new_page(), model.stored["figures"]["test"]["classes"]["covid"]
    page.locator("[name=prevalence]").fill("2")
    true, false = 2 * measured["sensitivity"]["value"], 98 * (1 - measured["specificity"]["value"])
    expect(page.locator("[data-part=worth]")).to_contain_text(
        f"About {100 * true / (true + false):.0f} in 100"
    )


def test_compare_links_its_panels_and_writes_a_report(new_page, png, models):
    page = new_page("Compare")
    give(page, "compare", {"a.png": png})
    expect(page.locator(".summary .headline")).to_be_visible()
    expected = [phrases.headline(model.predict(png)) for model in models]
    expect(page.locator(".compare .panel .headline")).to_have_text(expected)
    expect(page.locator(".compare .panel").nth(1)).to_contain_text("sensitivity")
    page.locator(".compare [name=method]").select_option("own")
    expect(page.locator(".compare .panel figcaption").last).to_contain_text("Guided Grad-CAM")
    canvases = page.locator(".compare .panel canvas")
    canvases.first.hover()
    page.mouse.wheel(0, -300)
    expect(page.locator(".compare .panel canvas.zoomed")).to_have_count(5)
    page.locator(".compare summary").click()
    page.locator(".compare textarea").fill("Patchy shadowing")
    with page.expect_download() as download:
        page.locator(".compare [name=report]").click()
    text = PdfReader(download.value.path()).pages[0].extract_text()
    assert "Patchy shadowing" in text and models[3].version in text
    give(page, "compare", {"b.png": png})
    expect(page.locator(".compare textarea")).to_have_value("")


def test_the_worklist_reads_files_and_a_zip(new_page, png, pixels):
    page = new_page("Worklist")
    ward = films.zipped({"ward/IM1": films.dicom(pixels[30:]), "notes.txt": b"hello"})
    give(page, "worklist", {"0.png": films.noise(), HOSTILE: png, "ward.zip": ward})
    expect(page.locator("[data-part=count]")).to_have_text("2 read, 2 not read")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert {row["file"] for row in rows[:2]} == {f"'{HOSTILE}", "ward.zip/ward/IM1"}
    assert [row["status"] for row in rows[2:]] == ["refused", "error"]
    page.get_by_role("button", name=HOSTILE).click()
    expect(page.locator(".read canvas[data-overlay=true]")).to_be_visible()
    expect(page.locator(".read [data-part=status]")).to_contain_text(HOSTILE)


def test_the_worklist_reads_again_with_another_model(new_page, png, models):
    page = new_page("Worklist")
    give(page, "worklist", {"a.png": png})
    for model in models[:2]:
        page.locator(".worklist").get_by_label(model.title).check()
        expect(page.locator("[data-part=count]")).to_have_text("1 read, 0 not read")
        with page.expect_download() as download:
            page.get_by_role("button", name="Export CSV").click()
        (row,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        expected = pytest.approx(model.predict(png).probabilities["covid"], abs=2e-4)
        assert (row["model"], float(row["covid"])) == (model.name, expected)


def test_the_worklist_takes_a_folder_and_can_be_cancelled(new_page, tmp_path, png):
    for name in [*range(60), ".DS_Store"]:
        (tmp_path / str(name)).write_bytes(png)
    page = new_page("Worklist")
    page.locator("[name=folder]").set_input_files(tmp_path)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".worklist tbody tr")).to_have_count(60)
    expect(page.locator(".worklist tbody tr").last).to_contain_text("Cancelled")


def test_a_long_worklist_has_pages_and_a_limit(new_page):
    def drop(count):
        page.locator(".worklist .drop input").evaluate(DROP_JUNK, count)

    page = new_page("Worklist")
    drop(10_001)
    expect(page.locator(".worklist .problem")).to_contain_text("at most 10,000 files")
    drop(520)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("[data-part=count]")).to_have_text("0 read, 520 not read")
    expect(page.locator(".worklist tbody tr")).to_have_count(500)
    page.get_by_label("Page of the table").select_option("Page 2")
    expect(page.locator(".worklist tbody tr")).to_have_count(20)


def test_the_timeline_goes_by_date_and_warns(new_page, pixels):
    page = new_page("Timeline")
    late = films.dicom(pixels, StudyDate="20200311", ViewPosition="AP", PatientID="other")
    early = films.dicom(pixels, StudyDate="20200302", ViewPosition="PA")
    give(page, "timeline", {"a.dcm": late, "b.dcm": early})
    expect(page.locator(".timeline circle")).to_have_count(6)
    days = page.locator(".timeline .panel input")
    assert [day.input_value() for day in days.all()] == ["0", "9"]
    expect(page.locator(".timeline .flag")).to_contain_text("patient ids differ")
    expect(page.locator(".timeline .flag")).to_contain_text("projections differ")
    days.first.fill("12")
    days.first.press("Tab")
    expect(page.locator(".timeline .panel").first).to_contain_text("a.dcm")


def test_the_models_tab_shows_cards_with_plots(new_page, model):
    page = new_page("Models")
    expect(page.locator(".model-card").first).to_contain_text(model.version)
    page.wait_for_function("document.querySelector('.model-card img').naturalWidth > 500")


def test_two_browsers_see_nothing_of_each_other(new_page, server, png):
    owner, other = new_page(), new_page()
    with owner.expect_request("**/picture/preview") as picture:
        give(owner, "read", {"a.png": png})
    expect(owner.locator(".read .headline")).to_be_visible()
    with other.expect_request("**/cxr/films*") as own:
        give(other, "read", {"b.png": b"none"})
    secret = {"x-visit": own.value.headers["x-visit"]}
    assert other.request.get(picture.value.url, headers=secret).status == 404
    assert not other.request.get(picture.value.url).ok
    expect(other.locator(".read .headline")).to_have_count(0)

    (kept,) = server[1].folder.rglob(f"{picture.value.url.split('/')[-3]}.preview")
    owner.goto("about:blank")
    for _ in range(100):
        other.wait_for_timeout(100 * kept.exists())
    assert not kept.exists()
