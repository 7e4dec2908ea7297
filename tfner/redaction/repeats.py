"""Finds the other places in a text where a name occurs: whole, by one of its distinctive words, or as a user name."""

import tensorflow as tf

from tfner.core.vectors import indices_of, row_ids
from tfner.redaction.common_words import ALSO_NAMES, GENERIC
from tfner.rules.definitions import MAX_TERM_WORDS
from tfner.text.reading.phrases import Phrases, phrase_keys
from tfner.text.reading.spans import Entities, first_overlaps
from tfner.text.strings import contains
from tfner.text.unicode import matching_forms, normalise

# A word of two letters with a capital, a longer word, or a number that is too long to be a count and is not a year.
_SPECIFIC = r"\p{Lu}\pL|\p{Lo}{2}|[\pL\pM\pN]*\pL[\pL\pM\pN]{2,}|[\pL\pN]{5,}|(?:[03-9]\d|1[0-8]|2[1-9])\d\d"
_USER_NAMES = (r"^(\pL+) (?:.* )?(\pL{3,} )$", r"^(\pL)\pL* (?:.* )?(\pL{4,} )$")  # miraholt and mholt
_SUFFIX = (
    r"^(\pL{3,})\d{1,4}$|^(\p{Hangul}{2,}?)(?:에게|에서|님|씨|[은는이가을를에의와과도])+$"  # Digits, or a particle.
)


def find_repeats(names: Entities, phrases: Phrases, addresses: Entities, count: tf.Tensor) -> Entities:
    """Returns every occurrence of the `names` within their own texts, of which there are `count`.

    The words within `addresses`, such as those of a URL, are seldom distinctive, and so are not looked for.
    """
    phrases = phrases.respelled(_loosen)
    has_capital = contains(phrases.values, r"\p{Lu}")
    is_generic, is_also_name = (tf.strings.regex_full_match(phrases.forms, "|".join(w)) for w in (GENERIC, ALSO_NAMES))
    is_plain_word = is_also_name & ~has_capital
    as_entities = Entities(phrases.texts, phrases.starts, phrases.ends, phrases.texts, phrases.texts)
    is_distinctive = tf.strings.regex_full_match(phrases.values, _SPECIFIC) & ~is_generic & ~is_plain_word
    is_distinctive &= first_overlaps(as_entities, addresses) < 0

    firsts, sizes = phrases.within(names)
    members = tf.ragged.range(firsts, firsts + sizes, row_splits_dtype=tf.int32)
    owners = row_ids(members)
    parts = members.values

    def has_any(flags: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(tf.cast(tf.gather(flags, parts), tf.int32), owners, tf.size(firsts)) > 0

    # A lower-case word stands for its name only if the name is short and all in lower case, as in a chat.
    is_lower_name = ~has_any(has_capital) & (sizes <= 3)
    may_stand = ~tf.gather(contains(phrases.values, r"^\p{Ll}"), parts) | tf.gather(is_lower_name, owners)
    kept = indices_of(tf.gather(is_distinctive, parts) & may_stand)
    has_substance = has_any(has_capital | (contains(phrases.values, r"[\pL\pN]") & ~is_generic))
    wholes = indices_of((sizes > 1) & (sizes <= MAX_TERM_WORDS) & has_substance)

    full_names = phrases.spelled(tf.gather(firsts, wholes), tf.gather(sizes, wholes))
    user_names = [tf.strings.regex_replace(full_names, pattern, r"\1\2") for pattern in _USER_NAMES]
    spelled = tf.concat([full_names, *user_names, phrases.spelled(tf.gather(parts, kept), 1)], axis=0)
    sources = names.take(tf.concat([wholes] * (1 + len(user_names)) + [tf.gather(owners, kept)], axis=0))
    salts = tf.strings.as_string(tf.range(count)) + " "  # So a name in one text never matches in another.
    keys = phrase_keys(spelled, tf.gather(salts, sources.texts))
    order = tf.argsort(keys, stable=True)
    sizes = tf.unique(tf.concat([[1], tf.gather(sizes, wholes)], axis=0)).y
    repeats = phrases.find(tf.gather(keys, order), tf.gather(sources.types, order), sizes, salts)
    firsts, sizes = phrases.within(repeats)
    return repeats.where((sizes > 1) | ~tf.gather(is_plain_word, firsts))


def _loosen(words: tf.Tensor) -> tf.Tensor:
    """Removes what people add to a name or leave out of it: a suffix, and the accents of Latin and Greek letters."""
    decomposed = normalise(tf.strings.regex_replace(matching_forms(words), _SUFFIX, r"\1\2"), "NFD")
    return tf.strings.regex_replace(decomposed, r"[\x{300}-\x{36f}]", "")
