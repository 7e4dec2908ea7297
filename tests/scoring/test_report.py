"""The report, in headless Chromium."""

import dataclasses
import re
from pathlib import Path

import pytest

from tests.helpers import marked, travel, write

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--"


@pytest.fixture
def open_report(browser, command):
    """Opens a report, and afterwards checks that the page has made no request and raised no error."""
    page, requests, errors = browser.new_context(offline=True).new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("pageerror", "dialog", "console"):  # The console is where a blocked request shows.
        page.on(event, lambda error: errors.append(error))

    def call(gold, predicted):
        write(Path("gold"), gold)
        write(Path("predicted"), predicted)
        status, output, _ = command("evaluate", "--data=gold", "--predictions=predicted", "--report=report.html")
        assert status == 0
        page.goto(Path("report.html").absolute().as_uri())
        return page, output

    yield call
    assert (set(requests), errors) == ({Path("report.html").absolute().as_uri()}, [])
    page.close()


def scored(record):
    return dataclasses.replace(record, entities=tuple(dataclasses.replace(e, score=0.7) for e in record.entities))


def test_the_filters(open_report, command):
    gold = ["😀 [Mira](PER) left", "in [Oslo](LOC)", "[Port Velm](LOC)", "[Bo](PER) came", "a cat", "plain"]
    predicted = ["😀 [Mira](PER) left", "in [Oslo](PER)", "Port [Velm](LOC)", "Bo came", "a [cat](PER)", "plain"]
    page, output = open_report(map(marked, gold), [scored(marked(text)) for text in predicted])
    assert "Errors: 1 missed, 1 spurious, 1 wrong type, 1 wrong boundary." in output
    assert "Over-covered: 15.79%" in output and "15.8%" in page.text_content("#coverage")  # "cat", of 19 letters.
    assert page.locator("#scores .total td").all_text_contents()[-2:] == ["50.0", "4"]

    def lines():
        return [int(place[-1]) for place in page.locator("#texts tbody td:first-child").all_text_contents()]

    assert lines() == [2, 3, 4, 5]
    for kind, expected in [("missed", [4]), ("spurious", [5]), ("wrong_boundary", [3]), ("right", [1])]:
        page.select_option("#kind", kind)
        assert lines() == expected
    assert page.locator("#texts mark").all_text_contents() == ["MiraPER"] * 2
    page.select_option("#kind", "")
    assert len(lines()) == 6
    page.click("#scores button:text('LOC')")
    assert lines() == [2, 3]
    page.select_option("#kind", "wrong_type")
    assert lines() == [2]
    page.click("#errors button:text('missed')")
    page.fill("#search", "nowhere")
    assert (lines(), page.text_content("#count")) == ([], "No text fits.")
    cells = [row.locator("td").all_text_contents() for row in page.locator("#confusion tr").all()[1:]]
    assert cells == [["1", "1", ""], ["", "1", "1"], ["", "1", ""]]  # LOC, PER and none.
    assert page.locator("#curve polyline").count() == 2
    assert "add --overwrite" in command("evaluate", "--data=gold", "--predictions=gold", "--report=report.html")[2]


def test_markup_in_a_text_a_type_or_an_id_stays_text(open_report):
    record = marked(f"{HOSTILE} [{HOSTILE}](X)")
    record = dataclasses.replace(record, id=HOSTILE, entities=(dataclasses.replace(record.entities[0], label=HOSTILE),))
    page, _ = open_report([record], [dataclasses.replace(record, entities=())])
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.text_content("#scores button") == HOSTILE
    assert page.locator("#texts td").all_text_contents() == [f"gold:1 · {HOSTILE}", record.text + HOSTILE, record.text]


def test_ten_thousand_texts_are_shown_a_page_at_a_time(open_report):
    gold = travel(10_000)
    page, _ = open_report(gold, [dataclasses.replace(record, entities=record.entities[1:]) for record in gold])
    page.select_option("#kind", "")
    page.click("#next")
    assert page.text_content("#count") == "51 to 100 of 10000"
    assert page.locator("*").count() < 2000


def test_an_error_in_a_long_text_is_shown_in_an_excerpt(open_report):
    filler = "word " * 200
    gold = marked(f"[Al](PER) {filler}[Mira](PER) {filler}n(e)edle {'😀' * 300}x[Oslo](LOC)x{'😀' * 300}")
    page, _ = open_report([gold], [dataclasses.replace(gold, entities=gold.entities[:1])])

    def cells(side):
        return page.locator(f"#texts td[data-side={side}]").all_text_contents()

    assert page.locator("#texts mark").all_text_contents() == ["MiraPER", "OsloLOC"]
    assert [cell.replace("PER", "").replace("LOC", "") for cell in cells("gold")] == cells("predicted")
    assert all(len(cell) < 250 and cell.strip("… ") in gold.text for cell in cells("predicted"))
    page.fill("#search", "N(E)EDLE")
    assert ["n(e)edle" in cell for cell in cells("gold")] == [False, True, False]
    page.click("#texts button")
    assert cells("predicted") == [gold.text.replace("Al", "AlPER")]


def test_after_back_the_table_follows_the_restored_filters(open_report):
    page, _ = open_report([marked("[Mira](PER)"), marked("[Bo](PER)")], [marked("[Mira](PER)"), marked("Bo")])
    page.select_option("#kind", "right")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#kind") == "right"
    assert page.locator("#texts mark").all_text_contents() == ["MiraPER"] * 2


def test_on_a_phone_the_sides_are_stacked_and_a_dark_theme_is_followed(open_report):
    page, _ = open_report([marked("[Mira](PER) left")], [marked("Mira left")])
    page.set_viewport_size({"width": 390, "height": 800})
    gold, predicted = (cell.bounding_box() for cell in page.locator("#texts td[data-side]").all())
    assert gold["y"] < predicted["y"] and gold["width"] == predicted["width"] > 340
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for scheme, is_dark in [("light", False), ("dark", True)]:
        page.emulate_media(color_scheme=scheme)
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (max(map(int, re.findall(r"\d+", background))) < 64) == is_dark


def test_data_without_any_entity(open_report):
    page, _ = open_report([marked("a")], [marked("a")])
    assert "F1 0.0" in page.text_content(".lead")
