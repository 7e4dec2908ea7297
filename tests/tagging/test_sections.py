import functools

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import marked
from tfner import UserError
from tfner.corpus.words import WORD_PATTERN
from tfner.heads.calibration import Calibration
from tfner.heads.tags import TagHead
from tfner.models.options import ModelOptions
from tfner.tagging import finder
from tfner.tagging.base import MAX_TYPES
from tfner.training.examples import Examples


@pytest.fixture
def in_sections(monkeypatch):
    """Decodes given logits in sections of 64 words, and gives the result and the most words that were read at once."""
    monkeypatch.setattr(finder, "_LOOKAHEAD", 24)

    def find(head, logits):
        sizes = []

        def word_outputs(words, lengths):
            sizes.append(int(lengths[0]))
            return tf.gather(logits, words)

        decode = functools.partial(head.decode, calibration=Calibration(), xla=False)
        length = len(logits)
        spans, scores = finder.decode_in_sections(word_outputs, decode, tf.range(length), tf.constant([length]), 64)
        return spans.numpy(), scores.numpy(), max(sizes)

    return find


@pytest.mark.parametrize("scheme", ["iobes", "bio"])
def test_sections_give_the_entities_of_the_whole_text(in_sections, scheme):
    head = TagHead(ModelOptions(scheme=scheme), ["A", "B"])
    logits = np.random.default_rng(0).normal(0, 3, (250, len(head.tags))).astype(np.float32)
    logits[35:70, head.tags.names.index("I-A")] += 20  # One long entity lies over the first section's end.
    spans, scores, most = in_sections(head, logits)
    whole, whole_scores = head.decode(tf.constant(logits[None]), tf.constant([250]), Calibration(), xla=False)
    assert spans.tolist() == whole.numpy().tolist() and max(spans[:, 2] - spans[:, 1]) >= 35
    assert np.mean(np.abs(scores - whole_scores) < 1e-4) > 0.85  # The others stand next to a cut.
    assert most == 64 + finder.CONTEXT


def test_an_entity_longer_than_a_section_loses_no_word(in_sections):
    head = TagHead(ModelOptions(scheme="bio"), ["A"])
    spans, *_ = in_sections(head, np.tile(np.float32([0, 5, 9]), (150, 1)))
    assert spans[:, 1:3].tolist() == [[0, 64], [64, 128], [128, 150]]


def test_the_cells_of_a_section_are_bounded_up_to_the_limit_of_types():
    assert all(tags * finder.section_words(tags) <= 1 << 23 for tags in range(2, 4 * MAX_TYPES + 2))
    records = [marked(f"to [x](T{number})") for number in range(MAX_TYPES + 1)]
    with pytest.raises(UserError, match="1,001 types, and the limit is 1,000"):
        Examples(records, WORD_PATTERN).check("--train", ModelOptions())
