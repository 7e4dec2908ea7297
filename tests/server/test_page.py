"""The page, in headless Chromium."""

import json
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.server.running import TOKEN, add_version, root, until
from tests.serving.standin import listening

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--"
expect.set_options(timeout=60_000)


@pytest.fixture
def open_page(browser):
    """Opens the page on a narrow screen, and afterwards checks that it has called no other server and had no error."""
    credentials, size = {"username": "anyone", "password": TOKEN}, {"width": 320, "height": 640}
    context = browser.new_context(http_credentials=credentials, viewport=size)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda error: errors.append(str(error)))

    def call(url):
        page.goto(root(url))
        return page

    yield call
    assert ({root(url).rstrip("/") for url in requests}, errors) == ({page.url.rstrip("/")}, [])
    context.close()


def shown(page):
    """Waits for the answer, and returns the result's text and its entities."""
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    content, *marks = (text.replace("\xa0", " ") for text in page.locator("#result, #result mark").all_text_contents())
    return content, marks


def test_by_keyboard_from_a_text_to_its_redaction_and_the_command(open_page, url, tagger):
    page, text = open_page(url), "😀 : Mira visits Oslo ."
    expect(page.locator("#text")).to_be_focused()
    page.keyboard.insert_text(text)
    assert shown(page)[1] == [f"{e.text}{e.label} {e.score:.2f}" for e in tagger.tag([text])[0]] != []
    for key in ("Tab", "Tab", "End"):
        page.keyboard.press(key)
    assert (shown(page), page.text_content("#status")) == ((text, []), "Entities shown: 0 of 2")
    for key in ("Shift+Tab", "ArrowRight", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    assert [shown(page)[0]] == tagger.redact([text], style="mask") != [text]
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#copied")).to_have_text("Copied.")
    assert '"style":"mask"' in page.evaluate("navigator.clipboard.readText()")


def test_markup_emoji_and_both_directions_in_a_text_and_a_type_stay_text(open_page, start, folder):
    label = f"{HOSTILE}😀\u202eסוג"
    add_version(folder, 2, label)
    page, text = open_page(start()), f"👩\u200d🔬 Mira {HOSTILE}\nשרה to Oslo now\n{'x' * 200}"
    page.fill("#text", text)
    content, marks = shown(page)
    assert marks == [f"Mira{label} 0.40", f"שרה{label} 0.30", f"Oslo{label} 0.40"]
    assert content.replace(f"{label} 0.40", "").replace(f"{label} 0.30", "") == text
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.text_content("#types mark") == label
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.fill("#score", "0.4")
    assert shown(page)[1] == [marks[0], marks[2]]


def test_a_caption_stays_beside_its_entity_in_a_right_to_left_line(open_page, start):
    page = open_page(start())
    page.set_viewport_size({"width": 900, "height": 640})
    page.fill("#text", "שרה to Oslo now")
    shown(page)
    hebrew, latin = (mark.bounding_box() for mark in page.locator("#result mark").all())
    captions = [caption.bounding_box() for caption in page.locator("#result b").all()]
    assert 450 < latin["x"] < captions[1]["x"] < latin["x"] + latin["width"] < hebrew["x"] <= captions[0]["x"]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on the PATH")
@pytest.mark.parametrize("padding", [0, 140_000])
def test_the_command_sends_exactly_the_text_with_the_token(open_page, start, capitals, tmp_path, padding):
    page, text = (
        open_page(start(TOKEN)),
        "'; touch made; '$(touch made) `id` \"Mira\" \\' \\\\n %s !! \x1b\x9b\u202e\n@😀",
    )
    page.fill("#text", text := text + "x" * padding)
    shown(page)
    command = page.text_content("#curl")
    assert command.isprintable() and TOKEN not in page.content()
    capitals.batches.clear()
    environment = os.environ | {"TFNER_TOKEN": TOKEN, "no_proxy": "*"}
    answer = subprocess.run(["sh"], input=command.encode(), cwd=tmp_path, env=environment, capture_output=True).stdout
    assert (capitals.batches, json.loads(answer)["predictions"][0]["count"]) == ([[text]], 1)
    assert not (tmp_path / "made").exists()


def test_a_late_answer_is_never_shown_on_a_newer_text_and_an_error_is_said(browser, start, capitals):
    with browser.new_page() as page:
        page.goto(root(start()))
        shown(page)
        with page.expect_request("**/*:predict"):
            page.fill("#text", "hold on Mira")
        until(lambda: ["hold on Mira"] in capitals.batches)
        page.fill("#text", "Tomas came to town")
        capitals.released.set()
        assert shown(page)[1] == ["TomasNAME 0.50"]
        page.fill("#text", "fail")
        assert (shown(page), page.text_content("#status")) == (("", []), "ValueError: cannot tag ['fail']")


def test_a_page_of_another_origin_can_link_to_the_server_and_cannot_call_it(browser, start, capitals):
    url = start()
    with listening(lambda *_: None) as other, browser.new_page() as page:
        page.goto(root(other))
        post = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => 'blocked')"
        assert (page.evaluate(post, [f"{url}:predict", '{"instances": ["a"]}']), capitals.batches) == ("blocked", [])
        page.evaluate("url => location = url", root(url))
        expect(page).to_have_title("tfner")
