"""What the pipeline does with words in a script that the model cannot read.

They are never part of the model's entities. Each text's are counted, so that the user is told, and redaction hides
them, as they may be names. Emoji are only kept out of entities.
"""

from collections.abc import Sequence

import re2
import tensorflow as tf

from tfner.core.tracing import traced
from tfner.core.vectors import following, indices_of, previous, repeated_ids, sum_by
from tfner.corpus.scripts import EMOJI, word_in
from tfner.tagging.base import UNREADABLE
from tfner.text.batches import ROW_SPECS
from tfner.text.reading.spans import ENTITY_SPECS, Entities, concatenate
from tfner.text.reading.words import WORD_SPECS, Words
from tfner.text.strings import contains


class Unread:
    """`labels` has the model's types, and then the label of unread words if there can be any."""

    def __init__(self, unknown_scripts: Sequence[str], types: Sequence[str]) -> None:
        self.unknown_scripts = unknown_scripts
        self._types = types
        self.scripts = [name for name in unknown_scripts if name != EMOJI]
        self.labels = list(dict.fromkeys([*types, UNREADABLE] if self.scripts else types))
        # `count(words, texts)` returns int32[texts]: how many words of each of that many texts are unread.
        self.count = traced(self._count, WORD_SPECS, tf.TensorSpec([], tf.int32))
        self._traced_hide = traced(self._hide, WORD_SPECS, ENTITY_SPECS, ROW_SPECS[0])

    def is_excluded(self, words: tf.Tensor) -> tf.Tensor:
        """Returns whether each of string[words] is kept out of entities. The model must have an unknown script."""
        return tf.strings.regex_full_match(words, word_in(self.unknown_scripts))

    def hide(self, words: Words, entities: Entities, wanted: tf.Tensor) -> tuple[Entities, tf.Tensor]:
        """Adds each run of unread words to the entities, and its label to each list that has one of the model's types.

        `wanted` is string[texts]: the labels that redaction is to hide, joined by commas.
        """
        return self._traced_hide(words, entities, wanted) if self.scripts else (entities, wanted)

    def _is_unread(self, words: Words) -> tf.Tensor:
        return tf.strings.regex_full_match(words.values, word_in(self.scripts))

    def _count(self, words: Words, texts: tf.Tensor) -> tf.Tensor:
        text_ids = tf.gather(words.texts, repeated_ids(words.lengths))
        return sum_by(self._is_unread(words), text_ids, texts)

    def _hide(self, words: Words, entities: Entities, wanted: tf.Tensor) -> tuple[Entities, tf.Tensor]:
        is_unread = self._is_unread(words)
        passages = repeated_ids(words.lengths)
        continues = is_unread & previous(is_unread, False) & tf.equal(passages, previous(passages, -1))
        firsts = indices_of(is_unread & ~continues)
        lasts = indices_of(is_unread & ~following(continues, False))
        runs = Entities(
            tf.gather(words.texts, tf.gather(passages, firsts)),
            tf.gather(words.starts, firsts),
            tf.gather(words.ends, lasts),
            tf.fill(tf.shape(firsts), self.labels.index(UNREADABLE)),
            tf.ones_like(firsts, tf.float32),
        )
        needs_model = contains("," + wanted + ",", f",(?:{'|'.join(map(re2.escape, self._types))}),")
        return concatenate([entities, runs]), tf.where(needs_model, wanted + f",{UNREADABLE}", wanted)
