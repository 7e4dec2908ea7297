"""The checksums of the built-in patterns, in graph ops. Each maps string[matches] to bool[matches]."""

import tensorflow as tf

from tfner.core.vectors import row_ids
from tfner.text.strings import digit_values

_POWERS_OF_TEN = [pow(10, exponent, 97) for exponent in range(96)]  # Modulo 97, after which they repeat.


def luhn(numbers: tf.Tensor) -> tf.Tensor:
    """Checks payment cards. Every second digit from the right is doubled, and all digits then sum to some tens."""
    digits = digit_values(tf.strings.regex_replace(numbers, r"\D", ""))
    from_right = tf.gather(digits.row_limits(), row_ids(digits)) - 1 - tf.range(tf.size(digits.values))
    doubled = digits.values * (1 + from_right % 2)
    return tf.equal(_row_sums(digits, doubled // 10 + doubled % 10) % 10, 0)


def mod97(ibans: tf.Tensor) -> tf.Tensor:
    """Checks IBANs. With its first four characters at the end, and two digits for a letter, each is 1 modulo 97."""
    compact = tf.strings.regex_replace(ibans, "[^0-9A-Za-z]", "")
    digits = digit_values(tf.strings.regex_replace(compact, "^(....)(.*)$", r"\2\1"))
    ends = tf.cumsum(1 + tf.cast(digits.values > 9, tf.int32))  # In decimal places, through all of the rows.
    places = tf.gather(ends, tf.gather(digits.row_limits() - 1, row_ids(digits))) - ends
    return tf.equal(_row_sums(digits, digits.values * tf.gather(_POWERS_OF_TEN, places % 96)) % 97, 1)


def _row_sums(rows: tf.RaggedTensor, values: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(values, row_ids(rows), rows.nrows(tf.int32))


CHECKSUMS = {"luhn": luhn, "mod97": mod97}
