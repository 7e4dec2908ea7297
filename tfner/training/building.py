"""Makes an untrained network: its vocabulary from the training words and the vector files, and its first weights."""

import dataclasses
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tfner.messages import log
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.text.vocabulary import Vocabulary, lookup_forms
from tfner.training.examples import Examples
from tfner.training.options import TrainOptions
from tfner.training.vectors import Vectors

_INITIAL_RANGE = 0.1  # A word starts at U(±0.1) where a file lacks it.


def build_network(examples: Examples, files: Sequence[Vectors], model: ModelOptions, options: TrainOptions) -> Network:
    """The vocabulary keeps every pre-trained word, so that words unseen in training still have their vectors."""
    written = examples.word_counts()
    counts: Counter[str] = Counter()
    characters: Counter[str] = Counter()
    for (word, count), form in zip(written.items(), lookup_forms(list(written)), strict=True):
        counts[form] += count
        for character in unicodedata.normalize("NFC", word):
            characters[character] += count

    file_forms = [lookup_forms(file.words) for file in files]
    pretrained = dict.fromkeys(form for forms in file_forms for form in forms)
    tuned = [form for form, count in counts.items() if count >= options.min_count or form in pretrained]
    words = tuned + [form for form in pretrained if form not in counts]
    if files:
        model = dataclasses.replace(model, word_size=sum(file.matrix.shape[1] for file in files))
        covered = sum(count for form, count in counts.items() if form in pretrained) / counts.total()
        log.info(f"The vectors have {len(pretrained):,} words and cover {covered:.1%} of the training text.")

    random = np.random.default_rng(options.seed)
    table = random.random((1 + len(words), model.word_size), np.float32)
    table -= 0.5
    table *= 2 * _INITIAL_RANGE
    ids = {word: index for index, word in enumerate(words, 1)}
    column = 0
    for file, forms in zip(files, file_forms, strict=True):
        # Files list common words first, so of two that differ only in case the first wins.
        rows = {ids[form]: row for row, form in reversed(list(enumerate(forms)))}
        table[list(rows), column : column + file.matrix.shape[1]] = file.matrix[list(rows.values())]
        column += file.matrix.shape[1]

    # Characters seen once stay unknown, which gives the unknown character something to learn from.
    vocabulary = Vocabulary(words, "".join(sorted(char for char, count in characters.items() if count > 1)))
    network = Network(model, examples.types, vocabulary, len(tuned), int(random.integers(2**30)))
    network.encoder.tuned_words.assign(table[: 1 + len(tuned)])
    network.encoder.frozen_words.assign(table[1 + len(tuned) :])
    return network
