"""Looks up runs of whole words by their hashes, whatever their case and wherever their lines end."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfner.core.vectors import edges_of, indices_of, numbered, take
from tfner.text.reading.spans import Entities, positions
from tfner.text.reading.words import Words
from tfner.text.strings import fingerprints, substrings
from tfner.text.unicode import matching_forms

FormsOf = Callable[[tf.Tensor], tf.Tensor]  # Maps string[words] to the forms by which they are compared.


class Phrases(NamedTuple):
    """The words of some texts in their written order, without the breaks. Each field but `data` is [words]."""

    texts: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor
    values: tf.Tensor
    blocks: tf.Tensor  # Numbers the texts, paragraphs and table cells. A phrase lies within one.
    forms: tf.Tensor  # What is compared in place of the values.
    data: tf.Tensor  # string[]: the forms, each with a space after it.
    byte_edges: tf.Tensor  # int32[words + 1], into `data`.

    @classmethod
    def of(cls, words: Words, forms_of: FormsOf = matching_forms) -> "Phrases":
        texts = words.text_ids()
        order = indices_of(~words.is_break)
        order = tf.gather(order, tf.argsort(tf.gather(positions(texts, words.starts), order)))
        texts, starts, ends, values, walls = take(
            [texts, words.starts, words.ends, words.values, words.follows_wall], order
        )
        return cls(texts, starts, ends, values, numbered(walls), **_spelling(values, forms_of))

    def respelled(self, forms_of: FormsOf) -> "Phrases":
        return self._replace(**_spelling(self.values, forms_of))

    def spelled(self, firsts: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        """Returns the phrases of `sizes` words, as their forms with a space after each."""
        starts = tf.gather(self.byte_edges, firsts)
        ends = tf.gather(self.byte_edges, firsts + sizes)
        return substrings(self.data, starts, ends - starts)

    def within(self, entities: Entities) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the first word that each entity overlaps, and how many it does."""
        starts, ends = entities.edges()
        firsts = tf.searchsorted(positions(self.texts, self.ends), starts, side="right")
        return firsts, tf.searchsorted(positions(self.texts, self.starts), ends) - firsts

    def find(self, keys: tf.Tensor, types: tf.Tensor, sizes: tf.Tensor, salts: tf.Tensor) -> Entities:
        """Returns every phrase whose hash is among the sorted `keys`, with that key's type.

        `sizes` has the distinct numbers of words to try, and `salts` has a string for each text.
        """
        padded_keys = tf.concat([keys, [-1]], axis=0)

        def add_size(index: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            last_blocks = self.blocks[sizes[index] - 1 :]
            firsts = indices_of(tf.equal(self.blocks[: tf.size(last_blocks)], last_blocks))
            candidates = phrase_keys(
                self.spelled(firsts, sizes[index]), tf.gather(salts, tf.gather(self.texts, firsts))
            )
            rows = tf.searchsorted(keys, candidates)
            hits = indices_of(tf.equal(tf.gather(padded_keys, rows), candidates))
            new = tf.gather(tf.stack([firsts, firsts + sizes[index] - 1, rows], axis=1), hits)
            return index + 1, tf.concat([found, new], axis=0)

        _, found = tf.while_loop(
            lambda index, _: index < tf.size(sizes),
            add_size,
            (0, tf.zeros([0, 3], tf.int32)),
            (tf.TensorShape([]), tf.TensorShape([None, 3])),
            parallel_iterations=1,
        )
        firsts, lasts, rows = tf.unstack(found, axis=1)
        texts, starts = take([self.texts, self.starts], firsts)
        return Entities(
            texts, starts, tf.gather(self.ends, lasts), tf.gather(types, rows), tf.ones_like(rows, tf.float32)
        )


def _spelling(values: tf.Tensor, forms_of: FormsOf) -> dict[str, tf.Tensor]:
    distinct, rows = tf.unique(values)
    forms = tf.gather(forms_of(distinct), rows)
    edges = edges_of(tf.strings.length(forms) + 1)
    return {"forms": forms, "data": tf.strings.reduce_join(forms + " "), "byte_edges": edges}


def phrase_keys(spelled: tf.Tensor, salts: tf.Tensor | str) -> tf.Tensor:
    """Returns the int64 hashes of phrases, which model folders store."""
    return fingerprints(salts + spelled)
