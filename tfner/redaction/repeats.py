"""Finds the other places in a text where a name occurs, whole or by one of its distinctive words."""

import tensorflow as tf

from tfner.redaction.common_words import ALSO_NAMES, GENERIC
from tfner.rules.definitions import MAX_TERM_WORDS
from tfner.text.phrases import Phrases
from tfner.text.spans import Entities
from tfner.text.strings import contains, indices_of

# A word of two letters with a capital, a longer word, or a number too long to be a year or an amount.
_SPECIFIC = r"\p{Lu}\pL|\p{Lo}{2}|[\pL\pM\pN]*\pL[\pL\pM\pN]{2,}|[\pL\pN]{5,}"


def find_repeats(names: Entities, phrases: Phrases, count: tf.Tensor) -> Entities:
    """Returns every occurrence of the `names` within their own texts, of which there are `count`."""
    has_capital, is_lower = (contains(phrases.values, pattern) for pattern in (r"\p{Lu}", r"^\p{Ll}"))
    is_generic, is_also_name = (tf.strings.regex_full_match(phrases.forms, "|".join(w)) for w in (GENERIC, ALSO_NAMES))
    is_specific = tf.strings.regex_full_match(phrases.values, _SPECIFIC) & ~is_generic
    is_plain_word = is_also_name & ~has_capital

    firsts, sizes = phrases.within(names)
    words = tf.ragged.range(firsts, firsts + sizes, row_splits_dtype=tf.int32)
    owners, parts = words.value_rowids(), words.values

    def total(flags: tf.Tensor) -> tf.Tensor:
        """Counts each name's words that have the flag."""
        return tf.math.unsorted_segment_sum(tf.cast(tf.gather(flags, parts), tf.int32), owners, tf.size(firsts))

    # A lower-case word stands for its name only if the name is short and all in lower case, as in a chat.
    is_lower_name = tf.equal(total(has_capital), 0) & (sizes <= 3)
    is_part = tf.gather(is_specific & ~is_plain_word, parts) & (
        ~tf.gather(is_lower, parts) | tf.gather(is_lower_name, owners)
    )
    has_substance = total(contains(phrases.values, r"[\pL\pN]") & ~is_generic) + total(has_capital) > 0
    wholes, kept = indices_of((sizes > 1) & (sizes <= MAX_TERM_WORDS) & has_substance), indices_of(is_part)

    # Each text has its own salt, so a name in one never matches in another.
    salts = tf.strings.as_string(tf.range(count)) + " "
    sizes = tf.concat([tf.gather(sizes, wholes), tf.ones_like(kept)], axis=0)
    keys = phrases.keys(tf.concat([tf.gather(firsts, wholes), tf.gather(parts, kept)], axis=0), sizes, salts)
    types, order = (
        tf.gather(names.types, tf.concat([wholes, tf.gather(owners, kept)], axis=0)),
        tf.argsort(keys, stable=True),
    )
    repeats = phrases.find(tf.gather(keys, order), tf.gather(types, order), tf.unique(sizes).y, salts)
    firsts, sizes = phrases.within(repeats)
    return repeats.where((sizes > 1) | ~tf.gather(is_plain_word, firsts))
