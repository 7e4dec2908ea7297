"""Writes texts with their hidden spans replaced."""

import tensorflow as tf

from tfner.core.vectors import previous
from tfner.text.reading.spans import Entities
from tfner.text.reading.visible import visible_texts
from tfner.text.strings import Joined, contains, join_rows
from tfner.text.unicode import matching_forms


def replace_spans(texts: tf.Tensor, hidden: Entities, labels: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
    """Returns string[texts]. `hidden` is sorted and disjoint, `labels` is string[hidden], and each text has a style."""
    joined = Joined.of(texts)
    starts, ends = (tf.gather(joined.starts, hidden.texts) + offsets for offsets in (hidden.starts, hidden.ends))
    originals = joined.cut(starts, ends)
    styles = tf.gather(styles, hidden.texts)
    numbers = tf.where(tf.equal(styles, "pseudonym"), " " + tf.strings.as_string(_pseudonyms(hidden, originals)), "")
    new = tf.where(
        tf.equal(styles, "mask"), tf.strings.regex_replace(originals, "(?s).", "█"), "[" + labels + numbers + "]"
    )

    # An empty span at the end of each text brings along what follows its last real one.
    rows = tf.concat([hidden.texts, tf.range(tf.size(texts))], axis=0)
    order = tf.argsort(rows, stable=True)
    starts, ends = (tf.gather(tf.concat([edges, joined.ends], axis=0), order) for edges in (starts, ends))
    new = tf.gather(tf.concat([new, tf.fill(tf.shape(texts), "")], axis=0), order)
    return join_rows(joined.cut(previous(ends, 0), starts) + new, tf.gather(rows, order), tf.size(texts))


def _pseudonyms(hidden: Entities, originals: tf.Tensor) -> tf.Tensor:
    """Numbers the names of each type in each text from 1, in the order in which they first appear."""
    folded = matching_forms(visible_texts(originals).texts)
    names = tf.strings.regex_replace(tf.strings.regex_replace(folded, r"-\r?\n", ""), r"\s+", " ")
    scopes = tf.strings.as_string(hidden.texts) + " " + tf.strings.as_string(hidden.types) + " "
    distinct = tf.unique(_link_short_forms(scopes, names))
    scope_ids = tf.math.unsorted_segment_max(tf.unique(scopes).idx, distinct.idx, tf.size(distinct.y))
    order = tf.argsort(scope_ids, stable=True)
    by_scope = tf.gather(scope_ids, order)
    ranks = tf.range(tf.size(order)) - tf.searchsorted(by_scope, by_scope)
    return 1 + tf.gather(tf.gather(ranks, tf.math.invert_permutation(order)), distinct.idx)


def _link_short_forms(scopes: tf.Tensor, names: tf.Tensor) -> tf.Tensor:
    """Returns an id for each name. A word that begins or ends just one full name in its scope gets the id of that."""
    count = tf.size(names)
    first_words, last_words = (tf.strings.regex_replace(names, pattern, "") for pattern in (" .*", ".* "))
    ids = tf.unique(tf.tile(scopes, [3]) + tf.concat([names, first_words, last_words], axis=0)).idx
    name_ids = ids[:count]
    word_ids = tf.where(tf.tile(contains(names, " "), [2]), ids[count:], -1)

    def among_full_names(values: tf.Tensor) -> tf.Tensor:
        """Returns the largest value among the full names of which each name is a word, and one below 0 if none is."""
        return tf.gather(tf.math.unsorted_segment_max(tf.tile(values, [2]), word_ids, 3 * count), name_ids)

    highest = among_full_names(name_ids)
    lowest = count - tf.maximum(among_full_names(count - name_ids), 0)
    return tf.where(tf.equal(lowest, highest), highest, name_ids)
