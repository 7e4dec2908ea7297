"""The one pipeline from text to entities or to redacted text.

    texts or tokens --read--> words --find--> entities --apply the rules--> entities
                                                       --redact-----------> texts

Each step is a traced graph. A `Tagger` and `tfner serve` call the steps one after the other, and `tfner export` traces
the same calls into a SavedModel.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfner.corpus.words import COMPOUND_PATTERN
from tfner.redaction.graph import Redacted
from tfner.rules.rule_set import RuleSet
from tfner.tagging.finder import Finder
from tfner.tagging.predictions import Decoding
from tfner.tagging.rule_steps import RuleSteps
from tfner.text.reading.compounds import with_names_in_compounds
from tfner.text.reading.segmenter import open_segmenter
from tfner.text.reading.spans import Entities
from tfner.text.reading.words import Words, read_tokens, text_reader


class Reading(NamedTuple):
    """Texts that have been split into words."""

    texts: tf.Tensor | np.ndarray | None  # string[texts], or None if they came as tokens.
    words: Words  # As the rules read them.
    inputs: Words  # As the encoder reads them, or with the head's outputs as their values.


class Pipeline:
    """`Tagger` describes the arguments. The types of the entities that it returns are indices into `labels`."""

    def __init__(self, finder: Finder, word_pattern: str, segmenter: str, rules: RuleSet) -> None:
        self.finder = finder
        self._word_pattern = word_pattern
        self._cuts_passages = np.bool_(not finder.multiline_types)
        self._segmenter = open_segmenter(segmenter) if segmenter else None
        self._rule_steps = RuleSteps(finder.unread.labels, rules, word_pattern)
        self.labels = self._rule_steps.labels
        self.tables = list(finder.network.encoder.featurizer.tables)  # The lookup tables, which an export must track.
        if self._segmenter:
            self.tables.append(self._segmenter.table)

    def read_texts(self, texts: tf.Tensor | np.ndarray) -> Reading:
        """Takes string[texts] in valid UTF-8. The entities' offsets will count code points."""
        words = text_reader(self._word_pattern)(texts, self._cuts_passages)
        return Reading(texts, words, self._segment(words))

    def read_tokens(self, tokens: tf.Tensor | np.ndarray, lengths: tf.Tensor | np.ndarray) -> Reading:
        """Takes the tokens of some texts end to end, and how many each has. The entities' offsets will count tokens."""
        words = read_tokens(tokens, lengths)
        return Reading(None, words, words)

    def find(self, reading: Reading, decoding: Decoding, *, is_cautious: bool = False) -> Entities:
        """Returns the model's own entities. Caution, as for redaction, makes it find more."""

        def find_in(words: Words) -> Entities:
            caution = self._rule_steps.caution(words.values) if is_cautious else tf.zeros_like(words.starts, tf.float32)
            return self.finder.find(words, caution, *decoding)

        entities = find_in(reading.inputs)
        if reading.texts is None or self._word_pattern != COMPOUND_PATTERN:
            return entities
        return with_names_in_compounds(
            reading.texts, reading.words, entities, lambda finer: find_in(self._segment(finer))
        )

    def tag(self, reading: Reading, decoding: Decoding) -> Entities:
        """Returns the entities of the model and of the rules."""
        return self._rule_steps.apply(reading.texts, reading.words, self.find(reading, decoding))

    def redact(self, reading: Reading, decoding: Decoding, styles: tf.Tensor, types: tf.Tensor) -> Redacted:
        """Takes raw texts, and for each its style and the labels to hide, joined by commas."""
        entities, types = self.finder.unread.hide(reading.words, self.find(reading, decoding, is_cautious=True), types)
        return self._rule_steps.redact(reading.texts, reading.words, entities, styles, types)

    def _segment(self, words: Words) -> Words:
        return self._segmenter(words) if self._segmenter else words
