"""Unicode's case folding and normal forms, in ops that TF Serving can run.

TF Serving builds ICU without its data files. NFC, NFD and lower-casing are compiled into ICU, but the ops for NFKC,
NFKD and case folding fail there. Each of those three is a mapping of single characters followed by NFC or NFD. So the
real op maps every character once, while the graph is traced, and the graph holds the result as a table.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfner.core.vectors import row_ids
from tfner.text.strings import Substitutions, join_rows, replace_all, split_at

# Only these code points beyond ASCII have a mapping: two planes, the compatibility ideographs, and invisible tags.
_MAPPED_RANGES = (range(0x80, 0xD800), range(0xE000, 0x20000), range(0x2F800, 0x2FA20), range(0xE0000, 0xE1000))
_DASHES = r"[\p{Pd}\x{2043}\x{2212}]"


def normalise(strings: tf.Tensor, form: str) -> tf.Tensor:
    """Returns string[strings] in the normal form NFC, NFD, NFKC or NFKD."""
    if "K" in form:
        strings = _map_characters(strings, tensorflow_text.normalize_utf8)  # Its default form is NFKC.
    return tensorflow_text.normalize_utf8(strings, form.replace("K", ""))


def case_fold(strings: tf.Tensor) -> tf.Tensor:
    """Applies Unicode's NFKC_Casefold to string[strings]."""
    return normalise(_map_characters(tf.strings.lower(strings), tensorflow_text.case_fold_utf8), "NFC")


def matching_forms(strings: tf.Tensor) -> tf.Tensor:
    """Returns forms that are equal for the spellings of a name that differ only in case, dashes or apostrophes.

    Turkish pairs the dotted and the dotless i with other capitals than other languages do, so all four become i.
    """
    return replace_all(case_fold(strings), [(r"i\x{307}|ı", "i"), (_DASHES, "-"), ("’", "'")])


def _map_characters(strings: tf.Tensor, op: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    parts = split_at(strings, r"[^\x00-\x7f]")
    return join_rows(_table_of(op).apply(parts.values), row_ids(parts), tf.size(strings))


@functools.cache
def _table_of(op: Callable[[tf.Tensor], tf.Tensor]) -> Substitutions:
    """Returns what `op` makes of each character that it changes."""
    old = np.array([chr(point).encode() for points in _MAPPED_RANGES for point in points], object)
    with tf.init_scope():
        new = op(tf.constant(old)).numpy()
    return Substitutions(old[old != new], new[old != new])
