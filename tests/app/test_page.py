"""Read, Compare and Models, in a browser."""

import base64
import io

import films
import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from pypdf import PdfReader
from visitors import choose, downloaded, give, open_tab, shown, wait_until_ready

from covid_app import performance, phrases

HOSTILE = "=1+1 ${alert(1)} {{x}} <img src=x onerror=alert(1)>.png"
OVERLAY = "#read canvas[data-overlay=true]"
PHONE = {"size": (375, 667), "is_mobile": True, "has_touch": True}
HAND_OVER = """([kind, data]) => {
    const files = new DataTransfer();
    files.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], `${kind}.png`));
    document.body.dispatchEvent(kind === "paste"
        ? new ClipboardEvent(kind, {clipboardData: files, bubbles: true})
        : new DragEvent(kind, {dataTransfer: files, bubbles: true, cancelable: true}));
}"""


def test_a_real_dicom_gets_its_prediction_and_overlay(new_page, model):
    page, seen = new_page(), model.explain(films.CHEST)
    give(page, {"IM0001": films.CHEST.read_bytes()})
    expect(page.locator("#read .headline")).to_have_text(phrases.headline(seen))
    expect(page.locator("#probabilities")).to_contain_text(
        phrases.percent(seen.probabilities["covid"]).strip("<>")
    )
    expect(page.get_by_text("Not for diagnosis")).to_have_count(1)
    canvas = page.locator(OVERLAY)
    page.locator("#read [name=lungs]").uncheck()
    drawn = shown(canvas)
    rows, columns = np.nonzero(drawn[..., 3] == 255)
    drawn = drawn[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1, :3]
    expected = np.asarray(seen.overlay().resize(drawn.shape[1::-1])).astype(int)
    colour, expected_colour = np.ptp(drawn, axis=2), np.ptp(expected, axis=2)
    assert colour.max() > 40 and np.corrcoef(colour.ravel(), expected_colour.ravel())[0, 1] > 0.97
    assert downloaded(page, "Save picture").startswith(b"\x89PNG")

    choose(page, "#read", "Method", "Channel attention")
    expect(page.locator("#read")).to_contain_text("not evidence of disease")
    page.locator("#read [name=opacity]").fill("0")
    assert np.ptp(shown(canvas)[..., :3], axis=2).max() == 0


def test_a_drop_or_a_paste_works_anywhere(new_page, png):
    page = new_page("Models")
    for kind in ("drop", "paste"):
        page.evaluate(HAND_OVER, [kind, base64.b64encode(png).decode()])
        expect(page.locator(OVERLAY)).to_have_attribute("data-film", f"{kind}.png")


def test_the_viewer_by_keyboard_and_wheel(new_page):
    page = new_page()
    page.locator("#read .examples button", has_text="Example DICOM").press("Enter")
    page.wait_for_selector(OVERLAY)
    canvas = page.locator("#read figure canvas")
    canvas.hover()
    page.mouse.wheel(0, -300)  # only scrolls, until the film has been clicked
    shown(canvas)
    expect(canvas).not_to_have_class("zoomed")
    canvas.press("o")
    expect(page.locator("#read figcaption").first).to_have_text("The overlay is off.")
    plain = shown(canvas)
    film = plain[..., 3] == 255
    assert np.ptp(plain[..., :3], axis=2).max() == 0
    canvas.press("i")
    assert np.abs(255 - shown(canvas) - plain)[film][:, 0].mean() < 2
    canvas.press("i")
    page.locator("#read [name=window]").fill("0.4")
    assert shown(canvas)[film][:, 0].std() > 1.3 * plain[film][:, 0].std()
    for key in "++++":
        canvas.press(key)
    expect(canvas).to_have_attribute("data-picture", "full")
    zoomed = shown(canvas)
    canvas.press("ArrowLeft")
    assert (shown(canvas) != zoomed).any()
    target = page.locator("#read").get_by_label("Evidence for")
    target.press("o")
    expect(target).to_have_value("The predicted class")


def test_on_a_phone_the_verdict_is_on_the_first_screen_and_a_wrong_file_loses_nothing(
    new_page, png
):
    page = new_page(**PHONE)
    give(page, {"a.png": png})
    expect(page.locator("#read .headline")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    give(page, {HOSTILE: films.noise()})
    expect(page.locator("#read .problem")).to_contain_text("This is not a frontal")
    expect(page.locator("#headline")).to_contain_text(HOSTILE)
    expect(page.locator("#read .headline")).to_have_count(0)
    page.get_by_role("button", name="Previous").click()
    expect(page.locator(OVERLAY)).to_have_attribute("data-film", "a.png")
    open_tab(page, "Compare")
    expect(page.locator("#compare canvas[data-overlay=true]")).to_have_count(4)
    lefts = [box.bounding_box()["x"] for box in page.locator("#compare figure").all()]
    assert lefts[0] == lefts[2] < lefts[1] == lefts[3]


def test_the_worth_of_a_call_rests_on_unseen_sites(new_page, model):
    page, figures = new_page(), model.stored["figures"]
    page.get_by_text("What is a COVID-19 call worth?").click()
    page.get_by_label("Share of your patients").fill("2")
    true = 2 * figures["test"]["classes"]["covid"]["sensitivity"]["value"]
    false = 98 * (1 - figures["external"]["covid_specificity_in_all"]["value"])
    expect(page.locator("#worth")).to_contain_text(
        f"About {100 * true / (true + false):.0f} in 100"
    )


def test_compare_fits_the_screen_and_its_report_says_what_it_shows(new_page, pixels, models):
    page, turned = new_page(), films.picture(np.rot90(pixels))
    give(page, {"a.png": turned})
    page.wait_for_selector(OVERLAY)
    open_tab(page, "Compare")
    expect(page.locator("#consensus .headline")).to_be_visible(timeout=120_000)
    expect(page.locator("#consensus")).to_contain_text("a.png The film was turned")
    expected = [phrases.headline(model.predict(turned)) for model in models]
    expect(page.locator("#compare figure h3 span")).to_have_text(expected)
    expect(page.locator("#readings").get_by_text("Consensus").last).to_be_in_viewport(ratio=1)
    expect(page.locator("#compare")).to_contain_text("it is not a vote")
    page.locator("#compare figure canvas").first.click()
    page.mouse.wheel(0, -300)
    expect(page.locator("#compare canvas.zoomed")).to_have_count(4)
    choose(page, "#compare", "Evidence for", "No pneumonia pattern")
    choose(page, "#compare", "Method", "Guided Grad-CAM")
    expect(page.locator("#compare figcaption").nth(3)).to_contain_text("Guided Grad-CAM")
    page.locator("#compare").get_by_text("PDF report").click()
    impression = "• Patchy shadowing → follow up. " * 100 + "The end."
    page.locator("#compare").get_by_label("Your impression").fill(impression)
    pages = PdfReader(io.BytesIO(downloaded(page, "Download the report"))).pages
    text = " ".join(" ".join(each.extract_text() for each in pages).split())
    assert impression in text and models[3].version in text and "The film was turned" in text
    assert "VGG-16. Guided Grad-CAM" in text and text.count("for “No pneumonia pattern”") == 4
    give(page, {"b.png": films.picture(pixels)})
    expect(page.locator("#compare").get_by_label("Your impression")).to_have_value("")


def test_a_reload_and_back_keep_the_film_the_choices_and_the_impression(new_page, png, server):
    page = new_page()
    give(page, {"a.png": png})
    page.locator("#read").get_by_label("MKSC").check()
    page.locator("#read").get_by_text("PDF report").click()
    with page.expect_response(lambda reply: "Patchy" in (reply.request.post_data or "")):
        page.locator("#read").get_by_label("Your impression").fill("Patchy")
    page.reload()
    page.goto(f"{server[0]}robots.txt")
    page.go_back()
    wait_until_ready(page)
    expect(page.locator(OVERLAY)).to_have_attribute("data-film", "a.png")
    expect(page.locator("#read").get_by_label("MKSC")).to_be_checked()
    expect(page.locator("#read").get_by_label("Your impression")).to_have_value("Patchy")


def test_a_picture_that_fails_says_so_and_comes_later(new_page, png):
    page = new_page()
    page.route("**/preview", lambda route: route.fulfill(status=503))
    give(page, {"a.png": png})
    expect(page.locator("#read figcaption").first).to_contain_text("did not arrive")
    page.unroute("**/preview")
    expect(page.locator(OVERLAY)).to_be_visible()


def test_models_opens_on_a_table_a_plot_and_plain_sentences(new_page, model):
    page = new_page("Models")
    expect(page.locator("#models")).to_contain_text(performance.strengths(model.stored["figures"]))
    expect(page.locator("#models").get_by_text("Consensus").first).to_be_attached()
    expect(page.locator("#models .vega-embed")).to_be_visible()
    page.locator("#models").get_by_role("radio", name="DAM-Net").check()
    expect(page.locator(".model-card").first).to_contain_text(model.version)
    page.wait_for_function("document.querySelector('.model-card img').naturalWidth > 500")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_contrast_focus_and_touch_targets_meet_wcag_aa(new_page, png, scheme):
    page, faults = new_page(color_scheme=scheme), []
    give(page, {"a.png": png})
    page.wait_for_selector(OVERLAY)
    for tab in ("Read", "Compare", "Worklist", "Timeline", "Validate", "Teach", "Models"):
        open_tab(page, tab)
        page.wait_for_timeout(700)
        rules = {
            "runOnly": [
                "color-contrast",
                "target-size",
                "button-name",
                "label",
                "image-alt",
                "tabindex",
                "scrollable-region-focusable",
            ]
        }
        found = Axe().run(page, options=rules).response["violations"]
        faults += [
            (tab, rule["id"], node["html"][:150], node["failureSummary"][:200])
            for rule in found
            for node in rule["nodes"][:2]
        ]
    assert faults == []


def test_two_browsers_see_nothing_of_each_other_and_a_closed_page_is_forgotten(
    new_page, server, png
):
    owner, other, state = new_page(), new_page(), server[1]
    with owner.expect_request("**/preview") as picture:
        give(owner, {"a.png": png})
    expect(owner.locator("#read .headline")).to_be_visible()
    secret = {"x-visit": other.evaluate("cxr.secret")}
    assert other.request.get(picture.value.url, headers=secret).status == 404
    assert not other.request.get(picture.value.url).ok
    expect(other.locator("#read .headline")).to_have_count(0)

    (kept,) = state.folder.rglob(f"{picture.value.url.split('/')[-2]}.preview")
    session = state.sessions[owner.evaluate("cxr.secret")]
    before = session.expires
    owner.goto("about:blank")
    other.wait_for_timeout(500)
    assert session.expires < before - 25 * 60
    # Undocumented: Gradio keeps what it last sent to a page in Blocks.state_holder.
    remembered = state.blocks.state_holder.session_data
    assert set(session.pages) <= set(remembered)
    session.expires = 0
    state.sessions.expire()
    assert not kept.exists() and not set(session.pages) & set(remembered)
