"""Writes texts with their hidden spans replaced."""

import tensorflow as tf
import tensorflow_text

from tfner.text.layout import previous
from tfner.text.spans import Entities
from tfner.text.strings import Joined, contains, join_rows
from tfner.text.visible import visible_texts


def replace_spans(texts: tf.Tensor, hidden: Entities, labels: tf.Tensor, styles: tf.Tensor) -> tf.Tensor:
    """Returns string[texts]. `hidden` is sorted and disjoint, `labels` is string[hidden], and each text has a style."""
    joined = Joined.of(texts)
    starts, ends = (tf.gather(joined.starts, hidden.texts) + offsets for offsets in (hidden.starts, hidden.ends))
    originals, styles = joined.cut(starts, ends), tf.gather(styles, hidden.texts)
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
    """Numbers the names of each type in each text from 1. A lone word that begins or ends one name alone shares its."""
    replace, count = tf.strings.regex_replace, tf.size(originals)
    folded = tensorflow_text.case_fold_utf8(visible_texts(originals).texts)
    names = replace(replace(folded, r"-\r?\n", ""), r"\s+", " ")
    scopes = tf.strings.as_string(hidden.texts) + " " + tf.strings.as_string(hidden.types) + " "
    short_forms = (scopes + replace(names, pattern, "") for pattern in (" .*", ".* "))
    ids = tf.unique(tf.concat([scopes + names, *short_forms], axis=0)).idx
    name_ids = ids[:count]
    of_full_names = tf.where(tf.tile(contains(names, " "), [2]), ids[count:], -1)
    lowest, highest = (
        tf.gather(
            sign * tf.math.unsorted_segment_max(sign * tf.tile(name_ids, [2]), of_full_names, 3 * count), name_ids
        )
        for sign in (-1, 1)
    )
    people = tf.unique(
        tf.where(tf.equal(lowest, highest) & (highest >= 0), lowest, name_ids)
    )  # In order of appearance.
    groups = tf.math.unsorted_segment_max(tf.unique(scopes).idx, people.idx, tf.size(people.y))
    order = tf.argsort(groups, stable=True)
    ranks = tf.range(tf.size(order)) - tf.searchsorted(*[tf.gather(groups, order)] * 2)
    return 1 + tf.gather(tf.gather(ranks, tf.math.invert_permutation(order)), people.idx)
