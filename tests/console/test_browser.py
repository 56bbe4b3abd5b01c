"""The console in real Chromium, against the real service."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.model_server import ScriptedModel, call, say
from tests.support.programs import require
from tests.support.service import SERVER_KEY, Service

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MARKUP = '<img src=x onerror="alert(1)"><b>Well</b>'
HUGE = 2**63 - 1
GAME = {
    "instructions": "You live in Harrowmere.",
    "characters": [{"actors": ["smith"], "tools": ["burn_barn"], "abilities": ["memory"]}],
    "tools": {"burn_barn": {"description": "Burn it.", "approval": True}},
}


@contextmanager
def clean_page():
    """Fails on any console error, which a refusal by the content security policy is too."""
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=QUIET)
        page = browser.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        expect.set_options(timeout=15_000)
        yield page
    assert not errors


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def service(tmp_path_factory, model):
    with Service(tmp_path_factory.mktemp("console"), model.url, GAME) as service:
        yield service


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).last.click()


def talk(page, words):
    expect(page.locator("#send")).to_be_visible()
    page.locator("#words").fill(words)
    page.keyboard.press("Enter")


def test_talk_approve_commit_save_and_load(service, model):
    rest = threading.Event()
    model.script(say(MARKUP, rest, " met.", reasoning="SECRET"), call("burn_barn"), say("Burnt."))
    with clean_page() as page:
        page.goto(f"{service.url}/console#key={SERVER_KEY}&session=save-1")
        stored, panel = page.locator("#messages"), page.locator("#panel")
        expect(stored).to_contain_text("Nothing said yet")
        assert SERVER_KEY not in page.url
        talk(page, "Hello")
        expect(page.locator("#live")).to_contain_text(MARKUP)
        rest.set()
        expect(stored).to_contain_text(f"{MARKUP} met.")
        expect(panel.locator(".bar.model").first).to_be_visible()
        assert page.locator("main img").count() == 0

        press(page, "Saves", "tab")
        page.get_by_label("Checkpoint name").fill("calm")
        press(page, "Save")
        expect(panel).to_contain_text("calm")

        page.get_by_text("More input fields").click()
        page.locator("#fields").fill(f'{{"tick":{HUGE},"metadata":{{"worldRevision":"{HUGE}"}}}}')
        talk(page, "Burn the barn")
        press(page, "Approve")
        expect(page.locator("#cards")).to_contain_text(f"tick {HUGE}")
        press(page, "Commit")
        expect(stored).to_contain_text("Burnt.")
        expect(stored).to_contain_text("committed")

        press(page, "Request", "tab")
        expect(panel).to_contain_text("You live in Harrowmere.")
        page.keyboard.press("ArrowRight")
        expect(panel).to_contain_text("No memories")
        page.keyboard.press("ArrowRight")
        expect(panel.locator(".bar.unknown")).to_be_visible()
        expect(panel).not_to_contain_text("$0")

        page.get_by_label("Player").check()
        expect(stored).to_contain_text("Burnt.")
        expect(stored).not_to_contain_text("burn_barn")
        expect(stored).not_to_contain_text("Reasoning")

        press(page, "Saves", "tab")
        press(page, "Restore")
        press(page, "Restore")
        expect(stored).not_to_contain_text("Burnt.")
        press(page, "Fork")
        page.get_by_label("New session ID").fill("save-2")
        page.keyboard.press("Enter")
        expect(page.locator("#place")).to_have_text("in save-2")
        expect(stored).to_contain_text(MARKUP)
    asked = service.ok("/v1/console/request", {"sessionId": "save-1", "actorId": "smith"})
    assert asked == {"request": None, "total": 0}


def test_the_reference_and_unlocking_in_a_narrow_window(service):
    with clean_page() as page:
        page.set_viewport_size({"width": 380, "height": 700})
        page.goto(f"{service.url}/docs")
        expect(page.locator("#send_receipt")).to_contain_text("expectedRevision")
        press(page, "Console", "link")
        page.get_by_label("Server key").fill(SERVER_KEY)
        page.keyboard.press("Enter")
        expect(page.locator("#app")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
