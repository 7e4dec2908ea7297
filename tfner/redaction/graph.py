"""The steps of redaction: it makes the model cautious, adds to the entities found, and replaces all of them."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfner.core.vectors import row_ids, select
from tfner.redaction.repeats import find_repeats
from tfner.redaction.styles import replace_spans
from tfner.rules.builtin_patterns import BUILTINS, Pattern
from tfner.rules.expressions import find_matches
from tfner.rules.rule_set import RuleSet
from tfner.text.reading.phrases import Phrases
from tfner.text.reading.spans import Entities, concatenate, first_overlaps, union
from tfner.text.reading.words import Words

# How far redaction favours an entity, in calibrated log odds. Caution pays for a word that looks like a name or an
# identifier. On other words it mostly hides harmless text. Both were chosen on the dev parts of
# `tools.accuracy.redaction`.
_CAUTION_FOR_NAMES = 2.0
_CAUTION_FOR_OTHERS = 0.25
_LIKE_NAME = r"\p{Lu}\pL.*|\p{Lo}.*|\d{5,}|[\pL\d]*(?:\pL\d{3}|\d{3}\pL)[\pL\d]*"
# Parts that make one identifier, such as AX-204817, mira.holt or 0532 0130. Hyphenated words and paths do not.
_PART = r"[0-9A-Za-z\x{c0}-\x{24f}]+"
_IDENTIFIER = Pattern(
    "",
    (f"{_PART}(?:[-._@/]{_PART})+", r"\b\d{3,}(?: \d{3,})+\b"),
    excluded=r"[^\d._@]*|\D*\pL\.\p{Lu}\p{Ll}+|.*[a-z]{3}/.*",
)


class Redacted(NamedTuple):
    texts: tf.Tensor  # string[texts]
    counts: tf.Tensor  # int32[texts]: the spans that were hidden.
    knows_types: tf.Tensor  # bool[texts]: whether every type that was asked for exists.


def word_caution(words: tf.Tensor) -> tf.Tensor:
    """Returns float32[words]: how far the head is to favour an entity at each of string[words]."""
    return tf.where(tf.strings.regex_full_match(words, _LIKE_NAME), _CAUTION_FOR_NAMES, _CAUTION_FOR_OTHERS)


def redact(
    labels: Sequence[str],  # The model's types, and then the labels of the rules and of the built-in patterns.
    rules: RuleSet,
    texts: tf.Tensor,
    words: Words,
    entities: Entities,
    styles: tf.Tensor,  # string[texts]
    types: tf.Tensor,  # string[texts]: the labels to hide, joined by commas, or nothing for all of them.
) -> Redacted:
    """Hides the entities, the matches of the rules and the built-in patterns, and every repeat of any of those."""
    is_wanted, knows_types = _wanted_labels(labels, types)
    builtins = list(BUILTINS.values())
    matches = find_matches(texts, [*builtins, _IDENTIFIER], [*(labels.index(each.label) for each in builtins), -1])
    identifiers = matches.where(matches.types < 0)
    matches = matches.where(matches.types >= 0)

    def wanted(found: Entities) -> Entities:
        return found.where(tf.gather_nd(is_wanted, tf.stack([found.texts, found.types], axis=1)))

    # Where two spans are the same, the earlier in these lists gives the label.
    phrases = Phrases.of(words)
    if rules:  # Here a term may cross any gap, as first and last names in two columns do.
        entities = concatenate([rules.find(texts, phrases._replace(blocks=phrases.texts), labels), entities])
    names = wanted(entities)
    matches = wanted(matches)
    hidden = union(concatenate([names, matches, find_repeats(names, phrases, union(matches), tf.size(texts))]))
    owners = first_overlaps(identifiers, hidden)
    owner_types = tf.gather(hidden.types, select(owners, owners >= 0))
    widened = identifiers.where(owners >= 0)._replace(types=owner_types)
    hidden = union(concatenate([hidden, widened]))

    counts = tf.math.unsorted_segment_sum(tf.ones_like(hidden.texts), hidden.texts, tf.size(texts))
    return Redacted(replace_spans(texts, hidden, tf.gather(labels, hidden.types), styles), counts, knows_types)


def _wanted_labels(labels: Sequence[str], types: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns bool[texts, labels] for what to hide, and bool[texts] for whether all of a text's types are labels."""
    lists, rows = tf.unique(types)
    names = tf.strings.split(lists, ",")
    is_label = tf.cast(tf.equal(names.values[:, None], tf.constant(labels)), tf.int32)  # [names, labels]
    counts = tf.math.unsorted_segment_sum(is_label, row_ids(names), tf.size(lists))
    is_all = tf.equal(lists, "")
    are_known = tf.equal(tf.reduce_sum(counts, axis=1), tf.cast(names.row_lengths(), tf.int32))
    return tf.gather((counts > 0) | is_all[:, None], rows), tf.gather(are_known | is_all, rows)
