import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfner
from tests.helpers import TINY, travel, write
from tfner import Record
from tfner.workflows.suggest import _DuplicateIndex


class Doubter:
    """Is unsure of each word with a q."""

    def words(self, records):
        return [record.text.split() for record in records]

    def confidences(self, records):
        return [[0.5 if "q" in word.lower() else 1 for word in row] for row in self.words(records)]

    def tag_records(self, records):
        return records


def suggested(texts, count, **settings):
    return [record.text for record in tfner.suggest(Doubter(), texts, count, **settings)]


def test_doubt_comes_first_and_near_duplicates_never(capsys):
    best = "qa qb qc went to the old mill on day 12"
    texts = ["all is clear", "one qd here", best, best.upper(), best.replace("12", "7"), best.replace("old", "new"), ""]
    assert suggested(texts, 9) == [best, "one qd here", "all is clear"]
    assert "Found only 3 texts" in capsys.readouterr().err
    assert suggested(texts, 1, exclude=[best + " again"]) == ["one qd here"]


def test_what_a_reader_does_not_see_makes_no_new_text(tagger):
    texts = ["Quentin Ashby flew to Brno", "nothing happened ."]
    assert [r.text for r in tfner.suggest(tagger, texts, 2, exclude=["\xad".join(texts[0])])] == texts[1:]


def test_doubt_is_measured_on_the_passages_and_breaks_that_tagging_reads(tagger):
    paragraphs = ["Quentin Ashby visits Brno , and the train to Graz is late", "Holt pleased Ulrike"]
    records = [Record(text) for text in ("\n\n".join(paragraphs), " ".join(paragraphs), *paragraphs, "Uwe\nHolt")]
    laid_out, run_together, first, second, column = tagger.confidences(records)
    assert laid_out == pytest.approx(first + second, abs=1e-5)
    assert laid_out != pytest.approx(run_together, abs=1e-3)
    # Between a break and the edge of its text, a word that is an entity has the same probability as that entity.
    (entities,) = tagger.tag([records[-1].text])
    scores = {entity.text: entity.score for entity in entities if entity.score > 0.5}
    confidences = dict(zip(tagger.words(records)[-1], column, strict=True))
    assert scores and scores == pytest.approx({word: confidences[word] for word in scores}, abs=1e-5)


def test_a_doubt_that_is_covered_gives_way_and_length_alone_wins_nothing():
    assert suggested(["qa qb qx one", "qa qb two b", "qc qd three", "qc qd four d"], 2)[1].startswith("qc")
    document = "qe qf qg " + " ".join("w" * size for size in range(1, 200))
    assert suggested([document, "qa is short"], 1) == ["qa is short"]


SETS = st.frozensets(st.sampled_from("abcdefghijkl"), min_size=1)


@given(st.lists(SETS, max_size=8), SETS)
def test_the_index_finds_what_comparing_with_all_would(others, words):
    index = _DuplicateIndex()
    for other in others:
        index.add(other)
    assert index.has_near_duplicate(list(words)) == any(
        len(words & other) >= 0.7 * len(words | other) for other in others
    )


def test_the_command_offers_what_the_model_has_not_seen(command):
    """A model that lists its words. With hashed rows, an unseen word looks like a seen one."""
    model_dir = Path("model")
    tfner.train(travel(300), model_dir=model_dir, keep_words="all", case_rate=0, **TINY)
    new = ["Quentin Ashby flew Zurich to Brno", "Hamburg welcomed Ulrike Weiss yesterday"]
    texts = [record.text for record in travel(50, seed=2)] + new + ["Brno Ulrike Zurich Weiss Ashby Quentin Graz Uwe"]
    write(Path("pool.jsonl"), [Record(text, id=number) for number, text in enumerate(texts)])
    write(Path("done.jsonl"), [Record(texts[-1], ()), Record(new[0])])
    flags = ["--input=pool.jsonl", "--exclude=done.jsonl", "--count=2", "--to=label_studio"]
    tasks = json.loads(command("suggest", f"--model_dir={model_dir}", *flags)[1])
    assert sorted(task["data"]["id"] for task in tasks) == [50, 51]
    assert all(task["predictions"] for task in tasks)
