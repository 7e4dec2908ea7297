"""The four decoders: what each minimises in training, and how it chooses entities."""

import keras
import tensorflow as tf

from tfner import chain
from tfner.chain.viterbi import greedy_decode


class Decoder(keras.layers.Layer):
    """With or without learned transitions, and with or without the scheme's mask."""

    def __init__(self, kind: str, tags: chain.TagSet) -> None:
        super().__init__()
        self.tags = tags
        self.legal = tags if kind in ("constrained", "crf") else None
        self.transitions = self.add_weight((len(tags), len(tags)), "zeros") if kind.endswith("crf") else None
        self.built = True

    def named_weights(self) -> dict[str, keras.Variable]:
        return {} if self.transitions is None else {"transitions": self.transitions}

    def marginals(self, logits: tf.Tensor, lengths: tf.Tensor, temperature: float) -> tf.Tensor:
        """float32[batch, time, tags]: the probability of each tag, among the sequences that this decoder allows."""
        if self.legal is None and self.transitions is None:
            return tf.nn.softmax(logits / temperature)
        transitions = None if self.transitions is None else self.transitions / temperature
        return chain.marginals(logits / temperature, lengths, self.legal, transitions)

    def total_loss(self, logits: tf.Tensor, gold: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """The negative log-likelihood of int32[batch, time] tags, summed over the batch."""
        if self.transitions is not None:
            return -tf.reduce_sum(chain.crf_log_likelihood(logits, gold, lengths, self.transitions, tags=self.legal)[0])
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(gold, logits)
        return tf.reduce_sum(tf.where(tf.sequence_mask(lengths, tf.shape(gold)[1]), losses, 0.0))

    def entities(
        self, logits: tf.Tensor, lengths: tf.Tensor, temperature: tf.Tensor, outside_bias: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """int32[spans, 4] as from `chain.decode_spans`, and float32[spans]: their probabilities among legal paths.

        The bias on O chooses the spans, and leaves their probabilities as they are.
        """
        biased = logits + outside_bias * (self.tags.type_ids < 0).astype("float32")
        if self.transitions is not None:
            path, _ = chain.crf_decode(biased, self.transitions, lengths, tags=self.legal)
        elif self.legal is not None:
            path = chain.constrained_decode(biased, lengths, self.legal)
        else:
            path = greedy_decode(biased, lengths)
        spans = chain.decode_spans(path, lengths, self.tags)
        transitions = None if self.transitions is None else self.transitions / temperature
        return spans, chain.span_probability(logits / temperature, lengths, self.tags, spans, transitions)
