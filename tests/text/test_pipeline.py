import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfner.text.batches import pad_rows
from tfner.text.windows import CENTRE_TO_CONTEXT, CONTEXT, map_windows, plan_windows
from tfner.text.word_ids import WordFeaturizer


def test_every_word_gets_ids():
    featurizer = WordFeaturizer(["zoë", "'s"], "Zoë")
    words = ["Zoë", "Zoe\u0308", "ZOË", "’s", "\u200b", "\u0301", "\0", "😀", "<pad>", "o" * 100_000]
    features = featurizer.encode(tf.constant(words), tf.constant([len(words)]))
    assert tf.gather(features.word_ids, features.places).numpy().tolist() == [[1, 1, 1, 2, 0, 0, 0, 0, 0, 0]]
    spellings = tf.gather(features.spellings, features.places[0]).numpy()
    assert spellings[:3, :4].tolist() == [[2, 3, 4, 0], [2, 3, 4, 0], [2, 1, 1, 0]]
    assert spellings.shape == (10, 24)
    assert (spellings[:, 0] > 0).all()


def test_windows_answer_once_for_each_word_with_context_from_its_own_text():
    lengths = [3, 0, CENTRE_TO_CONTEXT * CONTEXT, CENTRE_TO_CONTEXT * CONTEXT + 1, 20_000, 1]

    def with_neighbours(words, sizes):
        rows = pad_rows(tf.strings.to_number(words), sizes)
        padded = tf.pad(rows, [[0, 0], [30, 30]])
        return tf.stack([padded[:, :-60], rows, padded[:, 60:]], axis=2)

    numbers = np.arange(1, sum(lengths) + 1)
    windows = plan_windows(tf.ones(len(numbers), tf.int32), tf.constant(lengths), CONTEXT)
    outputs = map_windows(with_neighbours, tf.strings.as_string(numbers), windows, 3, 8192)
    texts = [np.pad(text, 30) for text in np.split(numbers, np.cumsum(lengths)[:-1])]
    expected = np.concatenate([np.stack([text[:-60], text[30:-30], text[60:]], axis=1) for text in texts])
    np.testing.assert_array_equal(outputs, expected)


@given(st.lists(st.lists(st.sampled_from([1, 1, 2, 5, 8]), max_size=30), min_size=1, max_size=4), st.integers(0, 20))
def test_windows_of_uneven_words_cover_each_once_and_fit(texts, whole):
    sizes = np.array([size for text in texts for size in text], np.int32)
    owners = [index for index, text in enumerate(texts) for _ in text]
    plan = plan_windows(tf.constant(sizes), tf.constant([len(text) for text in texts]), 2, whole)
    windows = np.stack(plan, axis=1)
    assert [word for _, start, end, _, _ in windows for word in range(start, end)] == list(range(len(sizes)))
    for start, centre_start, centre_end, end, size in windows:
        assert start <= centre_start < centre_end <= end
        assert owners[start] == owners[end - 1]
        assert sizes[start:end].sum() == size <= max(whole, (2 * CENTRE_TO_CONTEXT + 2) * 2)
        assert sum(texts[owners[start]]) > whole or centre_end - centre_start == len(texts[owners[start]])
