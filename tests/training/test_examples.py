from collections import Counter

from tests.helpers import marked, travel
from tfner.corpus.words import WORD_PATTERN
from tfner.training.examples import Examples
from tfner.training.options import TrainOptions


def examples(records, scheme="iobes", **options):
    return Examples(records, WORD_PATTERN, scheme, TrainOptions(**options)).checked("--train")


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
    data = examples(records, batch_size=8, batch_words=256)
    batches = data.batches(0)
    assert mentions(batches) == Counter((e.text, e.label) for record in records for e in record.entities)
    words = Counter(word for batch in batches for example in batch for word in example.words)
    assert words == Counter(word for record in records for word in record.text.split())
    assert all(len(batch) <= 8 for batch in batches)
    assert all(len(batch) == 1 or len(batch) * max(len(e.words) for e in batch) <= 256 for batch in batches)
    assert data.batches(0) == batches != data.batches(1)


def test_tokens_are_sometimes_split_as_raw_text(read):
    records = read("Oslo-Nord\tB-LOC\nwon\tO\n\n" * 100)
    assert mentions(examples(records, resplit_rate=0).batches(0)) == {("Oslo-Nord", "LOC"): 100}
    assert 30 < mentions(examples(records).batches(0))["Oslo - Nord", "LOC"] < 70


def test_spans_inside_words_are_widened_or_rejected_and_listed(capsys):
    data = examples([marked("the [Oslo](LOC)fjord"), marked("[Mira](PER)[Holt](PER) [Bo](PER)")], "io", join_rate=0)
    assert mentions(data.batches(0)) == {("Oslofjord", "LOC"): 1, ("MiraHolt", "PER"): 1, ("Bo", "PER"): 1}
    notices = capsys.readouterr().err
    assert "widened 'Oslo' to 'Oslofjord'" in notices
    assert "4 spans = 1 kept + 2 adjusted + 1 rejected" in notices
    assert "--scheme=io joins 1 entity" in notices
