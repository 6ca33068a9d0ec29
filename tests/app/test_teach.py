"""The Teach tab, alone and as a class."""

from playwright.sync_api import expect
from visitors import downloaded, rows_of, wait_until_ready

PHONE = {"size": (375, 667), "is_mobile": True, "has_touch": True}
FILM = "#teach .blind canvas[data-picture=preview]"


def answer(page, diagnosis, button):
    page.locator("#teach").get_by_label(diagnosis, exact=True).check()
    page.get_by_role("button", name=button).click()


def test_no_answer_reaches_the_browser_before_the_reveal(new_page, models):
    page, replies = new_page(ready=False, query="theme.css"), []
    page.on("requestfinished", lambda request: replies.append(request.response()))
    page.goto(page.url.replace("theme.css", "?case=1"))
    page.locator(FILM).click()
    expect(page.locator("#case")).to_contain_text("Case 1")
    page.wait_for_timeout(500)
    received = b"".join(
        reply.body() + reply.url.encode() for reply in replies if "/assets/" not in reply.url
    ).lower()
    assert (
        len(received) > 10**5
        and b"zebra" not in received
        and b'"heat' not in received.replace(b"\\", b"")
    )
    answer(page, "Normal", "Answer and reveal")
    expect(page.locator("#truth")).to_contain_text("It is: COVID-19", timeout=120_000)
    for said in ("That is wrong", "Zebra <b>note</b>", "Your point lies inside it"):
        expect(page.locator("#truth")).to_contain_text(said)
    expect(page.locator("#teach canvas[data-overlay=true]")).to_have_count(len(models))
    page.get_by_role("button", name="Next case").click()
    expect(page.locator("#case")).to_contain_text("Case 2")
    answer(page, "Normal", "Answer and reveal")
    expect(page.locator("#score")).to_contain_text("1 of 2")
    rows = rows_of(downloaded(page, "Save my score"))
    assert [row["right"] for row in rows if row["reader"] == "You"] == ["False", "True"]


def test_a_class_follows_its_presenter(new_page, server):
    room = server[1].classroom
    room.link = f"{server[0]}?class=1"
    presenter = new_page(query=f"?presenter={room.presenter_key}")
    assert room.presenter_key not in presenter.url
    presenter.get_by_role("button", name="Start a class").click()
    expect(presenter.get_by_alt_text("QR code")).to_be_visible()
    try:
        guests = [new_page(query="?class=1&presenter=guess", **PHONE) for _ in range(2)]
        for guest, diagnosis in zip(guests, ["COVID-19", "Normal"], strict=True):
            answer(guest, diagnosis, "Send my answer")
            expect(guest.locator("#truth")).to_contain_text("Your answer is in")
            expect(guest.get_by_role("button", name="Next case")).to_have_count(0)
        guests[0].reload()
        wait_until_ready(guests[0])
        expect(guests[0].locator("#truth")).to_contain_text("Your answer is in")
        expect(presenter.locator("#tally")).to_contain_text("Normal: 1")
        assert room.tally(room.case) == {"covid": 1, "normal": 1}
        presenter.get_by_role("button", name="Reveal to the class").click()
        expect(guests[0].locator("#truth")).to_contain_text("That is right", timeout=120_000)
        expect(guests[1].locator("#tally")).to_contain_text("COVID-19: 1")
        # Undocumented: Gradio sends its events with fetch, which the drop zone makes patient.
        guests[1].context.set_offline(True)
        presenter.get_by_role("button", name="Next case").click()
        expect(guests[0].locator(FILM)).to_have_attribute("data-film", "Case 2")
        guests[1].context.set_offline(False)
        expect(guests[1].locator(FILM)).to_have_attribute("data-film", "Case 2")
    finally:
        room.end()
