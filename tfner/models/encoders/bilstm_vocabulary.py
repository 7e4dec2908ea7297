"""Chooses the words and characters that a new BiLSTM knows, and the initial vectors of the words."""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfner.core.messages import log
from tfner.core.settings import Settings
from tfner.models.encoders.kinds import VocabularyOptions
from tfner.pretrained.word_vectors import Vectors
from tfner.text.hash_buckets import HashBuckets
from tfner.text.word_ids import WordFeaturizer, lookup_forms

_INITIAL_RANGE = 0.1  # A listed word starts at U(±0.1) in the columns of a file that lacks it.
_HASHED_RANGE = 0.3  # Without files, a common word's hashed row starts at U(±0.3).
_COMMON_COUNT = 5


class Vocabulary(NamedTuple):
    featurizer: WordFeaturizer
    tuned: int  # How many of the listed words are training words. They come first.
    listed_vectors: np.ndarray  # float32[1 + listed words, size], starting with the unknown word.
    hashed_vectors: np.ndarray | None  # float[hashed rows, size], unless they start at zero.
    seed: int  # For the other initial weights.


def build_vocabulary(files: Sequence[Vectors], settings: Settings, word_counts: Counter[str]) -> Vocabulary:
    """Lists every pre-trained word, so that words unseen in training keep their vectors, and follows --keep_words."""
    options = VocabularyOptions.pick(settings)
    random = np.random.default_rng(settings["seed"])
    counts, characters = _count(word_counts)
    frequent = {form: count for form, count in counts.items() if count >= (options.min_count or 1)}
    file_forms = [lookup_forms(file.words) for file in files]
    pretrained = dict.fromkeys(form for forms in file_forms for form in forms)
    if files:
        covered = sum(count for form, count in counts.items() if form in pretrained) / counts.total()
        log.info(f"The vectors have {len(pretrained):,} words and cover {covered:.1%} of the training text.")
    tuned = [form for form in counts if form in frequent or form in pretrained] if options.keep_words == "all" else []
    words = list(dict.fromkeys([*tuned, *pretrained]))

    size = sum(file.matrix.shape[1] for file in files) or settings["word_size"]
    vectors = random.random((1 + len(words), size), np.float32)
    vectors -= 0.5
    vectors *= 2 * _INITIAL_RANGE
    ids = {word: index for index, word in enumerate(words, 1)}
    column = 0
    for file, forms in zip(files, file_forms, strict=True):
        # Files list common words first, so of two that differ only in case the first wins.
        rows = {ids[form]: row for row, form in reversed(list(enumerate(forms)))}
        vectors[list(rows), column : column + file.matrix.shape[1]] = file.matrix[list(rows.values())]
        column += file.matrix.shape[1]

    seed = int(random.integers(2**30))
    if options.keep_words != "hashed":
        return Vocabulary(WordFeaturizer(words, characters), len(tuned), vectors, None, seed)
    # A model folder gives the seed away, so the draws that hide the training words depend on the text as well.
    secret = np.random.default_rng([seed + 1, *hashlib.sha256(json.dumps(sorted(counts.items())).encode()).digest()])
    buckets = HashBuckets.for_words(frequent, secret)
    featurizer = WordFeaturizer(words, HashBuckets.for_characters(characters, secret), buckets)
    return Vocabulary(featurizer, 0, vectors, None if files else _random_rows(buckets, size, secret), seed)


def _count(word_counts: Counter[str]) -> tuple[Counter[str], str]:
    """Counts the words by their lookup form, and lists the characters that occur more than once.

    The other characters stay unknown, which gives the unknown character something to learn from.
    """
    forms: Counter[str] = Counter()
    characters: Counter[str] = Counter()
    for (word, count), form in zip(word_counts.items(), lookup_forms(list(word_counts)), strict=True):
        forms[form] += count
        for character in unicodedata.normalize("NFC", word):
            characters[character] += count
    return forms, "".join(sorted(character for character, count in characters.items() if count > 1))


def _random_rows(buckets: HashBuckets, size: int, random: np.random.Generator) -> np.ndarray:
    """Draws vectors that tell common words apart from the first step.

    Rare words start near zero: most decoys point to their rows, so noise there would reach every new word.
    """
    scales = np.clip((buckets.row_counts() - 1) / (_COMMON_COUNT - 1), 0, 1)[:, None]
    return scales * random.uniform(-_HASHED_RANGE, _HASHED_RANGE, (buckets.row_count, size))
