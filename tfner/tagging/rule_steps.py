"""The steps of the pipeline that follow the model: its rules, and redaction."""

from collections.abc import Sequence

import tensorflow as tf

from tfner.core.tracing import traced
from tfner.core.vectors import repeated_ids
from tfner.corpus.words import pattern_for_rules
from tfner.redaction.graph import Redacted, redact, word_caution
from tfner.rules.builtin_patterns import BUILTINS
from tfner.rules.rule_set import RuleSet
from tfner.text.batches import ROW_SPECS
from tfner.text.reading.phrases import Phrases
from tfner.text.reading.spans import ENTITY_SPECS, Entities, concatenate, first_overlaps, without_overlaps
from tfner.text.reading.words import WORD_SPECS, Words, text_reader
from tfner.text.strings import characters, join_rows

_STRINGS = ROW_SPECS[0]


class RuleSteps:
    """Each step is traced on its first call. The entities that they return have types that index `labels`."""

    def __init__(self, types: Sequence[str], rules: RuleSet, word_pattern: str) -> None:
        self.labels = list(dict.fromkeys([*types, *rules.labels, *(pattern.label for pattern in BUILTINS.values())]))
        self._rules = rules
        self._read = text_reader(pattern_for_rules(word_pattern))
        self._splits_finer = pattern_for_rules(word_pattern) != word_pattern
        self._on_texts = traced(self._apply_to_texts, _STRINGS, WORD_SPECS, ENTITY_SPECS)
        self._on_tokens = traced(self._apply_to_tokens, WORD_SPECS, ENTITY_SPECS)
        self.caution = traced(word_caution, _STRINGS)
        self.redact = traced(self._redact, _STRINGS, WORD_SPECS, ENTITY_SPECS, _STRINGS, _STRINGS)

    def apply(self, texts: tf.Tensor | None, words: Words, entities: Entities) -> Entities:
        """Adds the rules' entities to the model's, and drops any that they overlap. `texts` is None for tokens."""
        if not self._rules:
            return entities
        return self._on_tokens(words, entities) if texts is None else self._on_texts(texts, words, entities)

    def _own_words(self, texts: tf.Tensor, words: Words) -> Words:
        return self._read(texts, tf.constant(True)) if self._splits_finer else words

    def _redact(self, texts: tf.Tensor, words: Words, entities: Entities, *choices: tf.Tensor) -> Redacted:
        return redact(self.labels, self._rules, texts, self._own_words(texts, words), entities, *choices)

    def _apply_to_texts(self, texts: tf.Tensor, words: Words, entities: Entities) -> Entities:
        return _override(entities, self._rules.find(texts, Phrases.of(self._own_words(texts, words)), self.labels))

    def _apply_to_tokens(self, words: Words, entities: Entities) -> Entities:
        """Matches in the tokens joined by spaces, and widens each match to whole tokens."""
        rows = tf.gather(words.texts, repeated_ids(words.lengths))
        sizes = characters(words.values) + 1
        texts = join_rows(words.values + " ", rows, tf.size(words.texts))
        matches = self._rules.find(texts, Phrases.of(self._read(texts, tf.constant(True))), self.labels)
        text_starts = tf.gather(tf.cumsum(characters(texts), exclusive=True), matches.texts)
        firsts, lasts = (
            tf.searchsorted(tf.cumsum(sizes), text_starts + offsets, side="right")
            for offsets in (matches.starts, matches.ends - 1)
        )
        return _override(
            entities, matches._replace(starts=tf.gather(words.starts, firsts), ends=tf.gather(words.ends, lasts))
        )


def _override(entities: Entities, matches: Entities) -> Entities:
    matches = without_overlaps(matches)
    return concatenate([matches, entities.where(first_overlaps(entities, matches) < 0)]).sorted()
