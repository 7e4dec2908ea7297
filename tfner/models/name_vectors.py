"""Turns the names of types into vectors, with a frozen sentence encoder."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfner.models.encoders.transformer import TransformerEncoder
from tfner.pretrained.source import Pretrained

_NAMES_PER_CALL = 128
_MAX_NAME_WORDS = 48


def embed_names(name_encoder: Pretrained, names: Sequence[str]) -> np.ndarray:
    """Returns float32[names, size]: the mean of the last layer over each name's subwords, at length 1."""
    encoder = TransformerEncoder.create(name_encoder, {"seed": 0}, Counter())
    means = []
    for start in range(0, len(names), _NAMES_PER_CALL):
        rows = [name.split()[:_MAX_NAME_WORDS] for name in names[start : start + _NAMES_PER_CALL]]
        words = tf.constant([word for row in rows for word in row])
        features = encoder.featurizer.encode(words, tf.constant(list(map(len, rows))))
        states = encoder(features._replace(firsts=tf.range(tf.size(features.ids))[None]))[0].numpy()
        # A name that the encoder reads in several windows has several start marks. Its first word follows the first.
        means.append(np.add.reduceat(states, features.firsts[:, 0].numpy() - 1))
    vectors = np.concatenate(means)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
