"""Unlocking the console, and a walk through its screens."""

import pytest
from playwright.sync_api import expect

from tests.support.console import MARKUP
from tests.support.model_server import call, say
from tests.support.service import SERVER_KEY

pytestmark = pytest.mark.slow

HUGE = 2**63 - 1


def test_talk_approve_commit_save_and_load(console, service, session, model, rest):
    model.script(say(MARKUP, ". And", rest, " met."), call("burn_barn"), say("Burnt."))
    page = console.page
    expect(console.stored).to_contain_text("Nothing said yet")
    assert SERVER_KEY not in page.url
    console.say("Hello")
    expect(console.live).to_contain_text(MARKUP)
    rest.set()
    expect(console.stored).to_contain_text(f"{MARKUP}. And met.")
    expect(console.panel.locator(".bar.model").first).to_be_visible()
    assert page.locator("main img").count() == 0

    console.show("Saves")
    console.fill("Checkpoint name", "calm")
    console.press("Save")
    expect(console.panel).to_contain_text("calm")

    console.set_fields(f'{{"tick":{HUGE},"metadata":{{"worldRevision":"{HUGE}"}}}}')
    console.say("Burn the barn")
    console.press("Approve")
    expect(console.cards).to_contain_text(f"tick {HUGE}")
    console.press("Commit")
    expect(console.stored).to_contain_text("Burnt.")
    expect(console.stored).to_contain_text("committed")

    console.show("Request")
    expect(console.panel).to_contain_text("You live in Harrowmere.")
    page.keyboard.press("ArrowRight")
    expect(console.panel).to_contain_text("No memories")

    console.show("Saves")
    console.press("Restore")
    console.confirm("Restore")
    expect(console.stored).not_to_contain_text("Burnt.")
    console.press("Fork")
    console.fill("New session ID", f"{session}-fork")
    page.keyboard.press("Enter")
    expect(page.locator("#place")).to_have_text(f"in {session}-fork")
    expect(console.stored).to_contain_text(MARKUP)
    asked = service.ok("/v1/console/request", {"sessionId": session, "actorId": "smith"})
    assert asked == {"request": None, "total": 0, "kept": []}


def test_deny_reject_and_fail(console, model):
    for number, (answers, outcome) in enumerate(
        [
            (["Deny"], "approval was refused"),
            (["Approve", "Reject"], "rejected"),
            (["Approve", "Fail"], "failed"),
        ]
    ):
        model.script(call("burn_barn"), say(f"Done {number}."))
        console.say("Burn the barn")
        for answer in answers:
            console.press(answer)
        expect(console.stored).to_contain_text(f"Done {number}.")
        expect(console.stored.locator(".aside").last).to_contain_text(outcome)
        console.wait_until_idle()


def test_the_reference_and_unlocking_in_a_narrow_window(service, new_tab):
    console = new_tab()
    page = console.page
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(f"{service.url}/docs")
    expect(page.locator("#send_receipt")).to_contain_text("expectedRevision")
    console.press("Console", "link")
    console.fill("Server key", SERVER_KEY)
    page.keyboard.press("Enter")
    expect(page.locator("#app")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_page_that_has_forgotten_its_key_asks_for_it_and_sends_nothing_without_it(console):
    page, keys = console.page, []
    page.on("request", lambda request: keys.append(request.headers.get("authorization")))
    page.evaluate("sessionStorage.clear()")
    expect(page.locator("#unlock")).to_be_visible()
    expect(page.locator("#unlock-problem")).to_be_hidden()
    assert None not in keys


def test_a_wrong_key_and_an_outage_leave_no_stale_error(service, session, new_tab, expected_errors):
    expected_errors += ["401", "net::"]
    service.run(sessionId=session)
    console = new_tab()
    page = console.page
    page.goto(f"{service.url}/console#session={session}")
    for key in ["wrong", "ключ"]:
        console.fill("Server key", key)
        page.keyboard.press("Enter")
        page.wait_for_function("() => !sessionStorage.length")
        expect(page.locator("#unlock-problem")).to_have_text("That is not the server key.")

    page.route("**/v1/**", lambda request: request.abort())
    console.fill("Server key", SERVER_KEY)
    page.keyboard.press("Enter")
    expect(page.locator("#offline")).to_contain_text("cannot be reached")
    page.unroute("**/v1/**")
    expect(console.stored).to_contain_text("Well met.")

    page.context.set_offline(True)
    console.say("Anyone?")
    expect(page.locator("#offline")).to_be_visible()
    expect(console.problem).to_contain_text("cannot be reached")
    expect(console.words).to_have_value("Anyone?")
    expect(console.stored).to_contain_text("Well met.")
    page.context.set_offline(False)
    expect(page.locator(".problem:visible")).to_have_count(0)
    expect(console.words).to_have_value("Anyone?")


def test_a_service_with_no_session_offers_its_characters(service, new_tab):
    page = new_tab().page
    page.route(
        "**/v1/console/browse",
        lambda route: (
            route.continue_()
            if "sessionId" in route.request.post_data_json
            else route.fulfill(json={"entries": [], "total": 0})
        ),
    )
    page.goto(f"{service.url}/console#key={SERVER_KEY}")
    expect(page.locator("#place")).to_have_text("in console")
    expect(page.get_by_placeholder("Say something to Odo")).to_be_enabled()


def test_long_lists_by_keyboard(service, session, new_tab):
    line = {"sessionId": session, "content": [{"kind": "text", "text": "Hm."}]}
    service.run("The first line.", sessionId=session, actorId="bard")
    for number in range(100):
        service.ok("/v1/messages/append", line | {"actorId": "bard"})
        service.ok("/v1/messages/append", line | {"actorId": f"villager-{number // 2:02}"})
    console = new_tab().open(service.url, session, "actor=bard")
    page, actors = console.page, console.page.locator("#actors")
    page.get_by_text("Show earlier messages (2)").press("Enter")
    expect(console.stored).to_contain_text("The first line.")
    expect(page.locator("#scroller")).to_be_focused()
    assert page.locator("#scroller").evaluate("node => node.scrollTop") > 0

    actors.get_by_text("Next").press("Enter")
    expect(actors).to_contain_text("53 of 53")
    expect(actors.get_by_text("Next")).to_be_focused()
    service.run("From the game.", sessionId=session, actorId="bard")
    expect(console.stored).to_contain_text("From the game.")

    console.fill("Find a character", " VÍLLAGER-07 ")
    expect(actors.locator(".entry b")).to_have_text(["villager-07"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_placeholder("Say something to villager-07")).to_be_focused()
    page.get_by_role("button", name="Lock").press("Tab")
    expect(page.locator("#skip")).to_be_focused()
    page.keyboard.press("Enter")
    expect(console.words).to_be_focused()


def test_long_ids_are_shown_whole(service, session, new_tab):
    for ending in "12":
        service.run(sessionId=session, actorId=f"{'northern-gate-guard-' * 3}{ending}")
    console = new_tab().open(service.url, session, "tab=Usage")
    for names in ["#actors .entry b", "#panel .name"]:
        expect(console.page.locator(names).filter(has_text="guard-2").first).to_be_visible()
        cut = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).length"
        assert console.page.locator(names).evaluate_all(cut) == 0


def test_back_and_reload_keep_the_place(console):
    page = console.page
    console.show("Saves")
    page.locator("#actors").get_by_text("Odo").click()
    page.get_by_label("Player", exact=True).check()
    page.reload()
    expect(page.locator("#speaker")).to_have_text("Odo")
    expect(page.get_by_label("Player", exact=True)).to_be_checked()
    page.go_back()
    page.go_back()
    expect(page.locator("#speaker")).to_have_text("Hulda")
    expect(console.button("Saves", "tab")).to_have_attribute("aria-selected", "true")
