import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfner
from tests.helpers import marked
from tfner import Entity, Record, UserError

TEXT = "x" * 12
SEGMENTS = st.lists(st.tuples(st.sampled_from([None, "PER", "O", "B-X", "a b", "-"]), st.integers(1, 3)), max_size=4)


def record(segments):
    entities, start = [], 0
    for label, size in segments:
        if label:
            entities.append(Entity(start, start + size, "x" * size, label))
        start += size
    return Record(TEXT, tuple(entities))


@given(st.lists(st.tuples(SEGMENTS, SEGMENTS), max_size=4))
def test_scores_equal_a_count_of_matching_spans(pairs):
    sides = [[record(pair[side]) for pair in pairs] for side in (0, 1)]
    scores = tfner.score(*sides)
    for label, score in [(None, scores), *scores.types.items()]:
        gold, predicted = (
            {(row, e) for row, each in enumerate(side) for e in each.entities if label in (None, e.label)}
            for side in sides
        )
        right = len(gold & predicted)
        expected = [
            right / max(len(predicted), 1),
            right / max(len(gold), 1),
            2 * right / max(len(gold) + len(predicted), 1),
        ]
        assert [score.precision, score.recall, score.f1, score.support] == pytest.approx([*expected, len(gold)])
    assert set(scores.types) == {entity.label for side in sides for each in side for entity in each.entities}


def test_a_refused_text_misses_and_unlabelled_gold_does_not_count():
    gold = [marked("[Bo](PER)"), marked("[Al](PER)"), Record("Cy")]
    scores = tfner.score(gold, [gold[0], Record("Al", error="refused"), marked("[Cy](PER)")])
    assert (scores.precision, scores.recall) == (1.0, 0.5)


def test_predictions_must_match_record_by_record():
    gold = [marked("[Bo](PER)"), marked("left")]
    with pytest.raises(UserError, match="'left' is not that of"):
        tfner.score(gold, gold[::-1])
    with pytest.raises(UserError, match="have 1 record and the gold data has 2"):
        tfner.score(gold, gold[:1])


def test_gold_against_itself(data):
    gold = tfner.read(data / "wnut17/emerging.test.annotated")
    scores = tfner.score(gold, gold)
    assert (scores.f1, scores.support) == (1.0, 1079)  # The shared task's count.


def test_records_made_by_a_program_are_checked_and_sorted():
    gold = marked("[Mira](PER) visits [Oslo](LOC)")
    assert tfner.score([gold], [Record(gold.text, gold.entities[::-1])]).f1 == 1
    with pytest.raises(UserError, match="offsets 5 to 11 give 'visits'"):
        tfner.score([Record(gold.text, (Entity(5, 11, "Oslo", "LOC"),))], [gold])
    with pytest.raises(UserError, match="no gold record is labelled"):
        tfner.score([Record(gold.text)], [gold])


@given(st.text("ab1é -.", min_size=12, max_size=12), SEGMENTS, SEGMENTS)
def test_coverage_equals_a_count_of_characters(text, gold, predicted):
    def entities(segments):
        spans = ((e.start, e.end, text[e.start : e.end], e.label) for e in record(segments).entities)
        return tuple(Entity(*span) for span in spans if span[2] == span[2].strip())

    def letters(*spans):
        return {index for span in spans for index in range(span.start, span.end) if text[index] in "ab1é"}

    gold, predicted = entities(gold), entities(predicted)
    scores = tfner.score([Record(text, gold)], [Record(text, predicted)])
    for label, score in [(None, scores), *scores.types.items()]:
        hidden = [letters(entity) <= letters(*predicted) for entity in gold if label in (None, entity.label)]
        assert score.covered == sum(hidden) / max(len(hidden), 1)
    others = letters(Entity(0, 12, text, "")) - letters(*gold)
    assert scores.over_covered == len(others & letters(*predicted)) / max(len(others), 1)
