"""Turns a type's example values into a prototype among the encoder's own states.

A name's vector says what a value means, and the prototype what it looks like: its digits, its capitals and its parts.
A word's logit for the type rises with the cosine between its standardised states and the prototype.
"""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfner.corpus.words import split_words
from tfner.models.encoders.base import Encoder

# These two were chosen on dev sentences.
_WEIGHT = 9.0  # Of the cosine, in the logit.
_NEUTRAL = 0.08  # The cosine that leaves the logit as it is.
_MAX_VALUE_WORDS = 8
_TEXTS_PER_CALL = 64
# Made-up text, on which each feature's mean and spread are measured.
_SENTENCES = (
    "Mira Holt flew from Oslo to Lima on 3 June, and the airline lost two of her bags.",
    "please move my table for four to half past seven tonight",
    "Norvane Ltd's shares rose 4.5% to $1,200.50 after it sold a plant in the north.",
    "Replace the worn seal (part KX-204), tighten the bolts to 35 Nm and run the pump for an hour.",
    "The old bridge was built of stone in 1874, but a flood destroyed most of it.",
    "Patients who took 20 mg a day had fewer headaches than those who did not.",
    "loved the new album, can't wait to see them live! https://example.org/tour",
    "Red wool scarf, hand made, 180 cm - Used",
)
# Made-up values of many kinds. What they share is that they stand alone, which says nothing of a type.
_VALUES = """Tomas Berg; Kyoto; river; 12; 3.5 kg; last Friday; Velm Group; blue; painted; oak table; AB-1042; NASA;
    fever; at least two; Spanish; The Long Road; cheap; 2019; iron; near the station; football; €40; teacher; Python;
    tea; gently; smith; 7 pm; engine failure; Lake Orsk"""


class ValuePrototypes:
    """Reads the values with an encoder, in eager ops, as there are too few to pay for a trace."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def weights(self, values: Sequence[Sequence[str]]) -> np.ndarray:
        """Returns float32[size + 1, types], whose last row is the bias. A type with no values gets zeros."""
        matrix = np.zeros((self._encoder.size + 1, len(values)), np.float32)
        texts = sorted({value for own in values for value in own if split_words(value)})
        if not texts:
            return matrix
        means = dict(zip(texts, self._means(texts), strict=True))
        mean, spread, lone_mean = self._usual
        for column, own in zip(matrix.T, values, strict=True):
            if found := [means[value] for value in own if value in means]:
                prototype = (np.mean(found, axis=0) - lone_mean) / spread
                column[:-1] = _WEIGHT * prototype / (np.linalg.norm(prototype) * spread * len(spread) ** 0.5)
                column[-1] = -mean @ column[:-1] - _WEIGHT * _NEUTRAL
        return matrix

    @functools.cached_property
    def _usual(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean and the spread of the states in sentences, and their mean in values that stand alone."""
        states = np.concatenate(self._states(_SENTENCES, None))
        return states.mean(axis=0), states.std(axis=0) + 1e-3, np.mean(self._means(_VALUES.split(";")), axis=0)

    def _means(self, values: Sequence[str]) -> list[np.ndarray]:
        parts = (values[start : start + _TEXTS_PER_CALL] for start in range(0, len(values), _TEXTS_PER_CALL))
        return [states.mean(axis=0) for part in parts for states in self._states(part, _MAX_VALUE_WORDS)]

    def _states(self, texts: Sequence[str], max_words: int | None) -> list[np.ndarray]:
        """Returns float32[words, size] for each text."""
        rows = [[text[start:end] for start, end in split_words(text)[:max_words]] for text in texts]
        words = tf.constant([word for row in rows for word in row])
        padded = self._encoder(self._encoder.featurizer.encode(words, tf.constant(list(map(len, rows))))).numpy()
        return [states[: len(row)] for states, row in zip(padded, rows, strict=True)]
