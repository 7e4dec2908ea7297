"""Decodes and scores tag sequences, for any model that gives a logit for each word and tag.

Throughout, `logits` is float[batch, time, tags] and `lengths` is int[batch]. Rows are padded on the right, the
padding's values never matter, and all arithmetic is float32.
"""

from tfner.core.process import check_keras_backend

check_keras_backend()

from tfner.chain.crf import crf_decode, crf_log_likelihood
from tfner.chain.layer import CRF, crf_loss
from tfner.chain.probabilities import marginals, span_probability
from tfner.chain.tags import TagSet
from tfner.chain.viterbi import constrained_decode, decode_spans

__all__ = [
    "CRF",
    "TagSet",
    "constrained_decode",
    "crf_decode",
    "crf_log_likelihood",
    "crf_loss",
    "decode_spans",
    "marginals",
    "span_probability",
]
