"""The head that reads the names of types. For given names it folds into a linear head, so no tagger contains it."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfner.chain import TagSet
from tfner.models.encoders.transformer import TransformerEncoder
from tfner.pretrained.source import Pretrained

_NAMES_PER_CALL, _MAX_NAME_WORDS = 128, 48


class NamesHead(keras.layers.Layer):
    """Projects a word's states into the space of the names' vectors, where a type's logit is a product.

    A small network corrects each name's vector, once for an entity's first word and once for its other words. O, B and
    I each add a term that does not depend on the name.
    """

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self._weights = {name: keras.Variable(weights[name], name=name) for name in sorted(weights)}
        self.built = True

    @classmethod
    def create(cls, size: int, name_size: int, seed: int) -> "NamesHead":
        """Makes an untrained head, for words' states of `size` and names' vectors of `name_size`."""
        random, inner = np.random.default_rng(seed), 2 * name_size
        weights = {
            "projection": random.normal(0, 0.01, (size, name_size)),
            "projection_bias": np.zeros(name_size),
            "prefixes": np.zeros((size, 3)),
            "prefixes_bias": np.array([4.0, 0.0, 0.0]),  # Most words are O.
            "up": random.normal(0, 1, (name_size, inner)),
            "up_bias": np.zeros(inner),
            "down": np.zeros((inner, 2 * name_size)),
        }
        return cls({name: array.astype(np.float32) for name, array in weights.items()})

    def named_weights(self) -> dict[str, keras.Variable]:
        return dict(self._weights)

    def fold(self, vectors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the kernel and the bias of a linear head with BIO tags, for float32[names, name size]."""
        weights = {name: tf.convert_to_tensor(weight.value) for name, weight in self._weights.items()}
        inner = tf.nn.relu(vectors @ weights["up"] + weights["up_bias"])
        corrections = tf.split(inner @ weights["down"] * inner.shape[1] ** -0.5, 2, axis=1)
        # One more row holds the biases: [size + 1, name size] and [size + 1, 3].
        projection, prefixes = (
            tf.concat([weights[name], weights[f"{name}_bias"][None]], axis=0) for name in ("projection", "prefixes")
        )
        outside, *terms = tf.split(prefixes, 3, axis=1)
        blocks = [
            tf.matmul(projection, vectors + correction, transpose_b=True) + term
            for correction, term in zip(corrections, terms, strict=True)
        ]
        folded = tf.concat([outside, *blocks], axis=1)
        return folded[:-1], folded[-1]

    def fold_for(self, vectors: np.ndarray, tags: TagSet) -> tuple[np.ndarray, np.ndarray]:
        """Like `fold`, for any scheme. There is a vector for each of the tags' types."""
        kernel, bias = (part.numpy() for part in self.fold(tf.constant(vectors)))
        first, inner = 1 + tags.type_ids, np.where(tags.type_ids < 0, 0, 1 + len(tags.types) + tags.type_ids)
        if tags.scheme == "io":
            return (kernel[:, first] + kernel[:, inner]) / 2, (bias[first] + bias[inner]) / 2
        columns = np.where(tags.allowed_first, first, inner)
        return kernel[:, columns], bias[columns]


def embed_names(name_encoder: Pretrained, names: Sequence[str]) -> np.ndarray:
    """Returns float32[names, size]: the mean of the last layer over each name's pieces, at length 1."""
    source = name_encoder
    encoder = TransformerEncoder(
        {"encoder": source.name}, source.architecture, source.vocabulary, source.read_weights()
    )
    means = []
    for start in range(0, len(names), _NAMES_PER_CALL):
        rows = [name.split()[:_MAX_NAME_WORDS] for name in names[start : start + _NAMES_PER_CALL]]
        words, lengths = tf.constant([word for row in rows for word in row]), tf.constant(list(map(len, rows)))
        features = encoder.featurizer.encode(words, lengths)
        states = encoder(features._replace(firsts=tf.range(tf.size(features.ids))[None]))[0].numpy()
        # A name that the encoder reads in several windows has several start marks. Its first word follows the first.
        means.append(np.add.reduceat(states, features.firsts[:, 0].numpy() - 1))
    vectors = np.concatenate(means)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
