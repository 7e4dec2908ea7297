"""The network that pre-training with names trains, as a function of its weights, so that it can be compiled."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfner.heads.names import NamesHead
from tfner.models.encoders.transformer import TransformerEncoder
from tfner.pretrained.source import Pretrained
from tfner.pretrained.type_names import PREFIX as NAMES_PREFIX
from tfner.text.subword_ids import SubwordFeatures, word_cases
from tfner.training.names.objective import Reader


class NamesModel:
    """A packaged encoder's base with a new names' head, as `tfner pretrain` starts it."""

    def __init__(self, source: Pretrained, name_size: int) -> None:
        settings = {"encoder": source.name, "head_layers": 5, "dropout": 0.0, "output_dropout": 0.0}
        encoder = TransformerEncoder(settings, source.architecture, source.vocabulary, source.read_weights())
        encoder.prepare_training(dtype=tf.bfloat16, static_shapes=True, save_memory=False)
        self.reader = Reader(encoder, NamesHead.create(encoder.size, name_size, 0))
        head = {NAMES_PREFIX + name: weight for name, weight in self.reader.head.named_weights().items()}
        self.weights = dict(sorted((encoder.named_weights() | head).items()))

    def split(self, words: Sequence[str]) -> tuple[list[list[int]], np.ndarray]:
        """Returns each word's subword ids, and its case."""
        tensor = tf.constant(words)
        return self.reader.encoder.featurizer.split(tensor).to_list(), word_cases(tensor).numpy()

    def read(
        self, weights: Sequence[tf.Tensor], features: Sequence[tf.Tensor], vectors: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the words' states and logits, computed with these tensors in place of the model's `weights`."""
        # A seed selects the encoder's training path, whose shapes are fixed. With no dropout, its value is not used.
        seed = tf.zeros([2], tf.int32)
        with keras.StatelessScope(list(zip(self.weights.values(), weights, strict=True))):
            return self.reader(SubwordFeatures(*features, lengths=None), vectors, seed)
