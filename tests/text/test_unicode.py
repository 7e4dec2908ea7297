"""The tables that stand in for ICU's data, against ICU itself."""

import random

import pytest
import tensorflow as tf
import tensorflow_text

from tfner.text import unicode

CHARACTERS = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
# These combine, reorder, vanish or expand beside one another.
TRICKY = "AaİIıiΣςßẞÅ\u212bǅﬁ①ｶﾞ가ㄱㅏᄀ\u1161\u11a8"
TRICKY += "\u0301\u0307\u0323\u0345ᾈ\u0f73\u0958\u093c\xad\u200d\0 \U000e0041\U0002f800"
TEXTS = [" ".join(CHARACTERS[start : start + 1000]) for start in range(0, len(CHARACTERS), 1000)]
TEXTS += ["".join(random.Random(seed).choices(TRICKY, k=seed % 7)) for seed in range(5000)]


def test_case_folding_equals_icus():
    found = unicode.case_fold(tf.constant(TEXTS))
    assert found.numpy().tolist() == tensorflow_text.case_fold_utf8(TEXTS).numpy().tolist()


@pytest.mark.parametrize("form", ["NFKC", "NFKD"])
def test_compatibility_forms_equal_icus(form):
    found = unicode.normalise(tf.constant(TEXTS), form)
    assert found.numpy().tolist() == tensorflow_text.normalize_utf8(TEXTS, form).numpy().tolist()
