"""Checks tfner's encoder against transformers' PyTorch model, and its subword ids against Hugging Face's tokenizers.

    python -m tools.checks.transformers_parity FILE_OR_FOLDER ...

The words are every distinct run of characters between white space in those files, which may be gzipped, and every word
that tfner's pattern finds in those. It also prints the outputs that tests/pretrained/test_real_encoders.py pins.
"""

import gzip
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tfner.core.process import start_tensorflow
from tfner.corpus.words import split_words
from tfner.pretrained.source import open_pretrained
from tools.common.command_line import new_parser, run_tool
from tools.peers.launch import Ask, start_worker

ENCODERS = (
    "FacebookAI/roberta-base",
    "distilbert/distilroberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-uncased",
)
ROWS = [
    ["Mira", "Holt", "visits", "Trondheim", "."],
    ["Zoë", "'s", "北京", "trip", "cost", "1,200.50", "€"] * 20,
    ["no"],
]


def distinct_words(paths: list[Path]) -> list[str]:
    words: set[str] = set()
    for file in (file for path in paths for file in (path, *path.rglob("*")) if file.is_file()):
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
            for line in lines:  # In a gzipped file of vectors, only the first field is a word.
                words.update(line.split()[: 1 if file.suffix == ".gz" else None])
    return sorted(words | {word[start:end] for word in words for start, end in split_words(word)})


def load_encoder(name: str) -> Any:
    """Returns tfner's encoder with these pre-trained weights. Its output is its last layer's."""
    start_tensorflow()
    from tfner.models.encoders.transformer import TransformerEncoder

    source = open_pretrained(name)
    settings = {"encoder": source.name, "head_layers": 1, "dropout": 0.0, "output_dropout": 0.0}
    return TransformerEncoder(settings, source.architecture, source.vocabulary, source.read_weights())


def compare_states(ask: Ask, name: str, encoder: Any) -> bool:
    """Prints how far the encoder's output is from PyTorch's, and returns whether rounding explains that."""
    import tensorflow as tf

    lengths = tf.constant([len(row) for row in ROWS])
    padded = encoder(encoder.featurizer.encode(tf.constant([word for row in ROWS for word in row]), lengths))
    theirs, exact = (np.array(ask("states", name, ROWS, precision)) for precision in ("float32", "float64"))
    ours = padded[tf.sequence_mask(lengths)].numpy()
    difference = np.abs(ours - theirs).max()
    rounding = np.abs(theirs - exact).max()
    print(f"{name}: states differ by up to {difference:.1e}. PyTorch's first: {theirs[:5, 0].round(5).tolist()}")
    print(f"  from PyTorch in float64, tfner is {np.abs(ours - exact).max():.1e} away and PyTorch {rounding:.1e}")
    return bool(difference <= max(1e-4, 2 * rounding))


def compare_subwords(name: str, encoder: Any, words: list[str]) -> None:
    """Prints on how many words the subword ids equal those of Hugging Face's tokenizer, and lists the others."""
    import tensorflow as tf
    import transformers

    transformers.logging.set_verbosity_error()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True, split_special_tokens=True)
    expected = tokenizer(words, add_special_tokens=False)["input_ids"]
    exceptions: dict[str, list[str]] = {}
    for word, ours, ids in zip(words, encoder.featurizer.split(tf.constant(words)).to_list(), expected, strict=True):
        if ours != ids:
            if not ids:
                kind = "no subword"
            elif len(word) > 256 or ours == ids[:128]:
                kind = "over 256 characters or 128 subwords"
            else:
                kind = "other"
            exceptions.setdefault(kind, []).append(word)
    print(f"  ids are equal on {len(words) - sum(map(len, exceptions.values())):,} of {len(words):,} words")
    for kind, found in exceptions.items():
        print(f"  {kind}: {len(found)}", *(ascii(word) for word in found if len(word) < 100))


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    words = distinct_words(parser.parse_args(arguments).paths)
    agree = True
    with start_worker("transformers") as ask:
        for name in ENCODERS:
            encoder = load_encoder(name)
            agree &= compare_states(ask, name, encoder)
            compare_subwords(name, encoder, words)
    sys.exit(not agree)


if __name__ == "__main__":
    run_tool(main)
