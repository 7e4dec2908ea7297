"""The one pipeline from text to entities or to redacted text.

    texts or tokens --read--> words --find--> entities --apply the rules--> entities
                                                       --redact-----------> texts

Each step is a traced graph. A `Tagger` and `tfner serve` call the steps one after the other, and `tfner export` traces
the same calls into a SavedModel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfner.corpus.words import COMPOUND_PATTERN
from tfner.models.network import Network
from tfner.redaction.graph import Redacted
from tfner.rules.rule_set import RuleSet
from tfner.tagging.finder import Decoding, Finder
from tfner.tagging.rule_steps import RuleSteps
from tfner.tagging.unread import Unread
from tfner.text.reading.compounds import with_names_in_compounds
from tfner.text.reading.segmenter import open_segmenter
from tfner.text.reading.spans import Entities
from tfner.text.reading.words import Words, read_tokens, text_reader


class Reading(NamedTuple):
    """Texts that have been split into words."""

    texts: tf.Tensor | np.ndarray | None  # string[texts], or None if they came as tokens.
    words: Words  # As the rules read them.
    inputs: Words  # As the encoder reads them, or with the network's outputs as their values.


class Pipeline:
    """`Tagger` describes the arguments. The types of the entities that it returns are indices into `labels`."""

    def __init__(
        self,
        network: Network,
        word_pattern: str,
        multiline_types: Sequence[str],
        segmenter: str,
        unknown_scripts: Sequence[str],
    ) -> None:
        self._word_pattern = word_pattern
        self._cuts_passages = np.bool_(not multiline_types)
        self._segmenter = open_segmenter(segmenter) if segmenter else None
        self.unread = Unread(unknown_scripts, network.tags.types)
        self.finder = Finder(network, multiline_types, self.unread)
        self.tables = list(network.encoder.featurizer.tables)  # The lookup tables, which an export must track.
        if self._segmenter:
            self.tables.append(self._segmenter.table)
        self.set_rules(RuleSet())

    def set_rules(self, rules: RuleSet) -> None:
        self._rule_steps = RuleSteps(self.unread.labels, rules, self._word_pattern)
        self.labels = self._rule_steps.labels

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
            if is_cautious:
                biases = self._rule_steps.extra_biases(words.values, decoding.temperature, decoding.outside_bias)
            else:
                biases = tf.zeros_like(words.starts, tf.float32)
            return self.finder.find(words, biases, decoding)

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
        entities, types = self.unread.hide(reading.words, self.find(reading, decoding, is_cautious=True), types)
        return self._rule_steps.redact(reading.texts, reading.words, entities, styles, types)

    def _segment(self, words: Words) -> Words:
        return self._segmenter(words) if self._segmenter else words
