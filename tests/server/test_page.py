"""The page, in headless Chromium."""

import json
import os
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.client.standin import listening
from tests.server.running import TOKEN, add_version, call, root, running, serving, until
from tfner.server.direct import NamedVersion
from tfner.workflows.load import open_named

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--"
YEAR = {"count": 1, "start": [5], "end": [9], "label": ["DATE"], "score": [0.98]}
FAST_CLOCK = """
    const [later, timeout] = [setTimeout, AbortSignal.timeout.bind(AbortSignal)];
    window.setTimeout = (call, milliseconds) => later(call, milliseconds / 10);
    AbortSignal.timeout = (milliseconds) => timeout(milliseconds / 10);
"""
expect.set_options(timeout=60_000)


@pytest.fixture
def open_page(browser, start):
    """Opens the page on a narrow screen, and afterwards checks that it has called no other server and had no error.

    It asks for `start` so that the page closes before a server that it polls.
    """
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
    assert ({urlsplit(url).netloc for url in requests}, errors) == ({urlsplit(page.url).netloc}, [])
    context.close()


def shown(page):
    """Waits for the answer, and returns the result's text and its entities."""
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    content, *marks = (text.replace("\xa0", " ") for text in page.locator("#result, #result mark").all_text_contents())
    return content, marks


def clipboard(page):
    """Returns what the clipboard holds in each format."""
    return page.evaluate("""async () => {
        const [item] = await navigator.clipboard.read();
        const read = async (type) => [type, await (await item.getType(type)).text()];
        return Object.fromEntries(await Promise.all(item.types.map(read)));
    }""")


def test_it_counts_the_words_that_the_model_cannot_read(open_page, url):
    page = open_page(url)
    page.fill("#text", "7 : Mira visits 北京 .")
    expect(page.locator("body")).to_contain_text("Words in a script that the model cannot read: 2")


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
    expect(page.locator("#result-copied")).to_have_text("Copied.")
    assert clipboard(page) == {"text/plain": shown(page)[0]}
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#curl-copied")).to_have_text("Copied.")
    assert '{"text":"YOUR TEXT","style":"mask"' in clipboard(page)["text/plain"]


def test_under_redacted_select_all_and_the_button_without_a_clipboard_copy_only_the_result(open_page, url, tagger):
    page, text = open_page(url), "7 : Mira visits Oslo ."
    (redacted,) = tagger.redact([text])
    page.fill("#text", text)
    page.check("#redacted")
    shown(page)
    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject() }")
    for select in [
        lambda: page.keyboard.press("ControlOrMeta+a"),
        lambda: page.evaluate("document.execCommand('selectAll')"),
        lambda: page.click("#copy-result"),
    ]:
        page.evaluate("getSelection().empty()")
        page.evaluate("navigator.clipboard.write([new ClipboardItem({'text/plain': 'old'})])")
        select()
        page.keyboard.press("ControlOrMeta+c")
        copied = clipboard(page)
        assert copied["text/plain"].strip() == redacted != text
        assert "Mira" not in str(copied)
    page.click("#text")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text("nothing")
    assert shown(page)[0] == "nothing"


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


def test_a_score_is_set_apart_from_a_number_in_a_right_to_left_line(open_page, start):
    page = open_page(start())
    page.route("**/*:predict", lambda route: route.fulfill(json={"predictions": [YEAR]}))
    page.fill("#text", "בשנת 2024")
    shown(page)
    number, caption = page.evaluate("""() => [...document.querySelectorAll("#result mark, #result bdi")].map((each) => {
        const range = new Range();
        range.selectNode(each.firstChild);
        return range.getBoundingClientRect().toJSON();
    })""")
    assert number["left"] - caption["right"] > 4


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


def test_a_long_wait_shows_no_old_marks_and_holds_up_no_short_text(open_page, start, capitals):
    page = open_page(start())
    page.fill("#text", "Mira\n" * 200)
    shown(page)
    assert page.locator("#result").bounding_box()["height"] < page.viewport_size["height"]
    for text in ("hold" + " x" * 20_000, "obsolete" + " x" * 20_000):
        with page.expect_request("**/*:predict"):
            page.fill("#text", text)
        expect(page.locator("#status")).to_have_text("Working…")
        assert page.text_content("#result") == ""
    page.fill("#text", "Tomas")
    assert shown(page)[1] == ["TomasNAME 0.50"]
    capitals.released.set()
    page.fill("#text", "Oslo" + " x" * 20_000)
    assert shown(page)[1] == ["OsloNAME 0.40"]
    assert [batch[0][:4] for batch in capitals.batches[-3:]] == ["hold", "Toma", "Oslo"]


def test_the_page_follows_a_new_version_and_a_server_that_hangs_returns_and_stops(browser, capitals, folder):
    with browser.new_page() as page:
        with serving(folder) as url:
            page.add_init_script(FAST_CLOCK)
            page.goto(root(url))
            page.fill("#text", "Mira")
            expect(page.locator("#result")).to_have_text("MiraNAME 0.40")
            add_version(folder, 2, "NEW")
            expect(page.locator("#types mark")).to_have_text(["NEW"])
            expect(page.locator("#result")).to_have_text("MiraNEW 0.40")
            page.route("**/newest", lambda route: None)  # No check is answered.
            expect(page.locator("#status")).to_contain_text("does not answer")
            assert page.text_content("#result") == ""
            page.unroute("**/newest")
            expect(page.locator("#result")).to_have_text("MiraNEW 0.40")
        expect(page.locator("#status")).to_contain_text("does not answer")
        assert page.text_content("#result") == ""


def test_a_page_of_another_origin_can_link_to_the_server_and_cannot_call_it(browser, start, capitals):
    url = start()
    with listening(lambda *_: None) as other, browser.new_page() as page:
        page.goto(root(other))
        post = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => 'blocked')"
        assert (page.evaluate(post, [f"{url}:predict", '{"instances": ["a"]}']), capitals.batches) == ("blocked", [])
        page.evaluate("url => location = url", root(url))
        expect(page).to_have_title("tfner")


def test_the_box_of_types_changes_what_is_found_and_what_the_command_sends(open_page, named_encoder):
    types = "WHO: we met\nWHERE: the train\nX: </textarea><img src=x onerror=alert(1)>"
    with running(NamedVersion(types.splitlines(), None, lambda: open_named(str(named_encoder), "auto"))) as url:
        page = open_page(url)
        expect(page.locator("#names")).to_have_value(types)
        page.fill("#text", "7 : Mira visits Oslo .")
        page.fill("#names", "PLACE: the train\nNAME: we met")
        expect(page.locator("#result mark")).to_contain_text(["MiraNAME", "OsloPLACE"])
        body = page.locator("#curl").text_content().partition("--data ")[2].strip("'")
        assert call(f"{url}:predict", body.encode())[1]["predictions"][0]["label"] == ["NAME", "PLACE"]
        for wrong, message in (("a\na", "listed twice"), ("", "0 types"), (["a"], "must be a string")):
            status, answer = call(f"{url}:predict", {"instances": ["x"], "types": wrong})
            assert status == 400 and message in answer["error"]
        labels = call(f"{url}:predict", {"instances": ["7 : Mira visits Oslo ."]})[1]["predictions"][0]["label"]
        assert labels and set(labels) <= {"WHO", "WHERE", "X"}
        page.close()
