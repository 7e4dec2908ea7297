from collections import Counter

from tests.helpers import marked, travel
from tests.networks import settings_for
from tfner.corpus.words import WORD_PATTERN
from tfner.heads.kinds import HeadOptions
from tfner.training.batching import epoch_batches
from tfner.training.examples import Examples


def batches_of(records, epoch=0, scheme="iobes", **settings):
    examples = Examples(records, WORD_PATTERN)
    examples.check("--train", HeadOptions(scheme=scheme))
    return epoch_batches(examples.tokenisations, settings_for(**settings), epoch, padded=True)


def mentions(batches):
    return Counter(
        (" ".join(words[start:end]), label)
        for batch in batches
        for words, spans, _ in batch
        for start, end, label in spans
    )


def test_an_epoch_holds_every_word_and_entity_once_within_the_limits():
    document = marked("we met [Jonas van Berg](PER) today " * 300 + "[" + "long " * 199 + "name](LOC)")
    records = [*travel(200), document]
    batches, again, later = (batches_of(records, epoch, batch_size=8, batch_words=256) for epoch in (0, 0, 1))
    assert mentions(batches) == Counter((e.text, e.label) for record in records for e in record.entities)
    words = Counter(word for batch in batches for example in batch for word in example.words)
    assert words == Counter(word for record in records for word in record.text.split())
    assert all(len(batch) <= 8 for batch in batches)
    assert all(len(batch) == 1 or len(batch) * max(len(e.words) for e in batch) <= 256 for batch in batches)
    assert again == batches != later


def test_tokens_are_sometimes_split_as_raw_text(read):
    records = read("Oslo-Nord\tB-LOC\nwon\tO\n\n" * 100)
    assert mentions(batches_of(records, resplit_rate=0)) == {("Oslo-Nord", "LOC"): 100}
    assert 30 < mentions(batches_of(records))["Oslo - Nord", "LOC"] < 70


def test_some_sentences_change_their_case_and_keep_their_spans():
    found = mentions(batches_of([marked("to [New York](LOC)")] * 200, case_rate=0.5))
    assert set(found) == {("New York", "LOC"), ("new york", "LOC"), ("NEW YORK", "LOC")}
    assert found.total() == 200 and 80 < found["New York", "LOC"] < 120


def test_spans_inside_words_are_widened_or_rejected_and_listed(capsys):
    records = [marked("the [Oslo](LOC)fjord"), marked("[Mira](PER)[Holt](PER) [Bo](PER)")]
    batches = batches_of(records, scheme="io", join_rate=0)
    assert mentions(batches) == {("Oslofjord", "LOC"): 1, ("MiraHolt", "PER"): 1, ("Bo", "PER"): 1}
    notices = capsys.readouterr().err
    assert "widened 'Oslo' to 'Oslofjord'" in notices
    assert "4 spans = 1 kept + 2 adjusted + 1 rejected" in notices
    assert '`scheme="io"` joins 1 entity' in notices


def test_swapping_keeps_each_context_and_takes_mentions_of_the_same_type():
    def contexts(batches):
        rows = (row for batch in batches for row in batch)
        return sorted(
            [w for i, w in enumerate(row.words) if not any(s <= i < e for s, e, _ in row.spans)] for row in rows
        )

    plain, swapped = (batches_of(travel(60), join_rate=0, swap_rate=rate) for rate in (0, 1))
    before, after = mentions(plain), mentions(swapped)
    assert (contexts(swapped), after.total()) == (contexts(plain), before.total())
    assert after != before and set(after) <= set(before)
