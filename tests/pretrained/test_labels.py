import itertools

import pytest

from tfner import UserError
from tfner.corpus import schemes
from tfner.corpus.schemes import Span
from tfner.pretrained.labels import read_labels

SPANS = [Span(0, 1, "PER"), Span(1, 4, "first-aid kit"), Span(5, 7, "PER")]
PREFIXES = schemes.PREFIXES | {
    "bios": ("B-", "I-", "I-", "S-"),
    "bioe": ("B-", "I-", "E-", "B-"),
    "ioe": ("I-", "I-", "E-", "E-"),
}
SPELLINGS = {
    "B-PER": lambda prefix, name: f"{prefix}-{name}",
    "b_PER": lambda prefix, name: f"{prefix.lower()}_{name}",
    "PER-B": lambda prefix, name: f"{name}-{prefix}",
}


@pytest.mark.parametrize(("scheme", "spelling"), list(itertools.product(PREFIXES, SPELLINGS)))
def test_each_tag_is_scored_by_the_output_that_the_model_learned_for_such_a_word(scheme, spelling, monkeypatch):
    monkeypatch.setattr(schemes, "PREFIXES", PREFIXES)
    spell = SPELLINGS[spelling]
    theirs = [spell(tag[0], tag[2:]) if tag[1:2] == "-" else tag for tag in schemes.encode(SPANS, 8, scheme)]
    names = sorted(set(theirs))
    labels = read_labels(names, "--source")
    assert labels.types == ["PER", "first-aid kit"]
    assert [names[labels.outputs[tag]] for tag in schemes.encode(SPANS, 8, labels.scheme)] == theirs


@pytest.mark.parametrize(
    ("names", "outputs"),
    [
        ("B I O", {"O": 2, "B-ENTITY": 0, "I-ENTITY": 1}),
        ("0 E-MAIL", {"O": 0, "I-E-MAIL": 1}),
        ("O X S-CORP DATE", {"O": 0, "I-X": 1, "I-S-CORP": 2, "I-DATE": 3}),
        ("[PAD] O B-PER X [CLS] I-PER", {"O": 1, "B-PER": 2, "I-PER": 5}),
        ("O B-VITAMIN-B I-VITAMIN-B", {"O": 0, "B-VITAMIN-B": 1, "I-VITAMIN-B": 2}),
    ],
)
def test_unusual_labels(names, outputs):
    assert read_labels(names.split(), "--source").outputs == outputs


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("LABEL_0 LABEL_1", "have no names"),
        ("NOUN VERB", "are not O and the tags of entities"),
        ("O", "are not O and the tags of entities"),
        ("O B-PER I-PER DATE", "'DATE' do not fit the others"),
        ("O B-PER I-PER M-PER", "'I-PER, M-PER' mean the same"),
    ],
)
def test_unclear_labels_are_refused(names, message):
    with pytest.raises(UserError, match=f"{message}.*`source_labels"):
        read_labels(names.split(), "--source")
