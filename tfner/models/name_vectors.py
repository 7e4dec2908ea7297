"""Turns the names of types into vectors, with a frozen sentence encoder."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from tfner.models.encoders.transformer import TransformerEncoder
from tfner.pretrained.source import Pretrained
from tfner.pretrained.type_names import NameVectors, Wording

_NAMES_PER_CALL = 256
_MAX_NAME_WORDS = 48


class NameEncoder:
    """A text's vector is the mean of the last layer over its subwords, at length 1."""

    def __init__(self, source: Pretrained) -> None:
        self._encoder = TransformerEncoder.create(source, {"seed": 0}, Counter())

    def of(self, wordings: Sequence[Wording]) -> np.ndarray:
        """Returns float32[wordings, size]."""
        return self.embed(text for name, values in wordings for text in (name, *values)).of(wordings)

    def embed(self, texts: Iterable[str]) -> NameVectors:
        """Returns the vectors of names and example values, none of which may be blank."""
        ordered = sorted(set(texts), key=lambda text: (len(text), text))
        means = []
        for start in range(0, len(ordered), _NAMES_PER_CALL):
            rows = [text.split()[:_MAX_NAME_WORDS] for text in ordered[start : start + _NAMES_PER_CALL]]
            words = tf.constant([word for row in rows for word in row])
            features = self._encoder.featurizer.encode(words, tf.constant(list(map(len, rows))))
            states = self._encoder(features._replace(firsts=tf.range(tf.size(features.ids))[None]))[0].numpy()
            # A text that is read in several windows has several start marks. Its first word follows the first.
            means.append(np.add.reduceat(states, features.firsts[:, 0].numpy() - 1))
        vectors = np.concatenate(means)
        return NameVectors(ordered, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
