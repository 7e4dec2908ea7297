"""Looks for names in the later parts of hyphenated words, for a model that keeps those whole.

Such a model tags `Jean-Luc` by its first subword, and so would leave `Thanks-Mira` unmarked. A passage with an unmarked
compound of that kind is tagged again in finer words, and only what that finds within the compound is added.
"""

from collections.abc import Callable

import tensorflow as tf

from tfner.core.tracing import traced
from tfner.core.vectors import repeated_ids, select, sum_by
from tfner.corpus.words import WORD_PATTERN
from tfner.text.reading.spans import ENTITY_SPECS, Entities, concatenate, first_overlaps
from tfner.text.reading.words import WORD_SPECS, Words, text_reader
from tfner.text.strings import contains

_NAME_AFTER_HYPHEN = r".-[\p{Lu}\p{Lo}]"


def with_names_in_compounds(
    texts: tf.Tensor, words: Words, entities: Entities, find: Callable[[Words], Entities]
) -> Entities:
    """Returns the sorted, disjoint `entities` that `find` gave for the `words`, with those that it finds by parts."""
    compounds = _unmarked_compounds(words, entities)

    def look_again() -> Entities:
        finer = text_reader(WORD_PATTERN)(texts, tf.constant(True))
        return _add_within(compounds, entities, find(_passages_with(compounds, finer)))

    return tf.cond(tf.size(compounds.starts) > 0, look_again, lambda: entities)


def _as_spans(words: Words) -> Entities:
    text_ids = words.text_ids()
    return Entities(text_ids, words.starts, words.ends, tf.zeros_like(text_ids), tf.zeros_like(text_ids, tf.float32))


def _find_unmarked(words: Words, entities: Entities) -> Entities:
    compounds = _as_spans(words).where(contains(words.values, _NAME_AFTER_HYPHEN))
    return compounds.where(first_overlaps(compounds, entities) < 0).sorted()


def _select_passages(compounds: Entities, words: Words) -> Words:
    passages = repeated_ids(words.lengths)
    is_inside = first_overlaps(_as_spans(words), compounds) >= 0
    is_kept = sum_by(is_inside, passages, tf.size(words.lengths)) > 0
    *by_word, lengths, texts = words
    kept = (select(field, tf.gather(is_kept, passages)) for field in by_word)
    return Words._make([*kept, select(lengths, is_kept), select(texts, is_kept)])


def _merge(compounds: Entities, entities: Entities, found: Entities) -> Entities:
    is_new = (first_overlaps(found, compounds) >= 0) & (first_overlaps(found, entities) < 0)
    return concatenate([entities, found.where(is_new)]).sorted()


_unmarked_compounds = traced(_find_unmarked, WORD_SPECS, ENTITY_SPECS)
_passages_with = traced(_select_passages, ENTITY_SPECS, WORD_SPECS)
_add_within = traced(_merge, ENTITY_SPECS, ENTITY_SPECS, ENTITY_SPECS)
