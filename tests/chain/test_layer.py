import keras
import numpy as np
import pytest

from tfner import chain

TAGS = chain.TagSet(["X"], "iobes")


def sentences(count):
    """Words 3 and 4 form entities, 1 and 2 do not, and 0 pads."""
    random = np.random.default_rng(0)
    words, gold = np.zeros((2, count, 8), np.int32)
    for row in range(count):
        length, start = random.integers(5, 9), random.integers(0, 3)
        end = start + random.integers(1, 4)
        words[row, :length] = random.integers(1, 3, length)
        words[row, start:end] += 2
        gold[row, :length] = TAGS.encode([(start, end, "X")], length)
    return words, gold


def build(tags=TAGS, **compile_arguments):
    keras.utils.set_random_seed(0)
    layers = [keras.Input((None,), dtype="int32"), keras.layers.Embedding(5, 8, mask_zero=True)]
    model = keras.Sequential([*layers, keras.layers.Dense(len(TAGS)), chain.CRF(tags)])
    model.compile(keras.optimizers.Adam(0.1), chain.crf_loss, weighted_metrics=["accuracy"], **compile_arguments)
    return model


@pytest.mark.parametrize(
    ("tags", "policy", "jit_compile"),
    [(TAGS, "float32", False), (None, "float32", False), (TAGS, "mixed_bfloat16", True)],
)
def test_it_learns_in_fit_and_survives_saving(tmp_path, tags, policy, jit_compile):
    """No word shows where it stands in its entity, so only the chain can get these tags right."""
    words, gold = sentences(128)  # Four full batches, so that XLA compiles for one shape.
    keras.config.set_dtype_policy(policy)
    try:
        model = build(tags, jit_compile=jit_compile)
    finally:
        keras.config.set_dtype_policy("float32")
    history = model.fit(words, gold, epochs=15, verbose=0).history
    assert history["accuracy"][-1] == 1
    model.save(tmp_path / "model.keras")

    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.layers[-1].tags == tags
    np.testing.assert_array_equal(loaded.predict(words, verbose=0).argmax(axis=2), gold)
    assert loaded.fit(words, gold, verbose=0).history["loss"][0] < history["loss"][0] / 10


def test_the_loss_is_the_likelihood_per_word_on_whichever_side_the_padding_is():
    words, gold = sentences(16)
    model = build()
    model.layers[-1].transitions.assign(np.random.default_rng(1).normal(size=(5, 5)))
    lengths = (words > 0).sum(axis=1)
    logits = model.layers[1](model.layers[0](words))
    log_likelihood, _ = chain.crf_log_likelihood(logits, gold, lengths, model.layers[-1].transitions, tags=TAGS)

    def padded_left(rows):
        return np.array([np.roll(row, 8 - length, axis=0) for row, length in zip(rows, lengths, strict=True)])

    for arrays in [(words, gold), (padded_left(words), padded_left(gold)), (words, np.eye(5)[gold])]:
        loss = float(chain.crf_loss(arrays[1], model(arrays[0])).numpy().sum()) / lengths.sum()
        assert loss == pytest.approx(-np.sum(log_likelihood) / lengths.sum(), rel=1e-5)
    assert model.evaluate(words, gold, verbose=0)[0] == pytest.approx(loss, rel=1e-5)
    np.testing.assert_array_equal(model(padded_left(words)), padded_left(model(words)))
