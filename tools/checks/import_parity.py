"""Imports Hugging Face token classifiers, and checks their logits against PyTorch's.

    python -m tools.checks.import_parity LABELLED_FILE [--sources NAME ...]

It runs the first sentences of the file through each source, and through tiny random models that transformers makes of
the other families. The sources' labels must be BIO.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import tfner
from tfner.corpus.words import WORD_PATTERN, word_offsets, word_texts
from tools.common.command_line import new_parser, run_tool
from tools.peers.launch import Ask, start_worker

SOURCES = ["dslim/bert-base-NER", "dslim/distilbert-NER"]
TINY = {  # Each one's family, and the settings that differ from that family's usual ones.
    "camembert": ("camembert", {"intermediate_size": 64}),
    "electra": ("electra", {"intermediate_size": 64, "embedding_size": 32}),
    "electra-narrow": ("electra", {"intermediate_size": 64, "embedding_size": 16}),
}
_SENTENCES = 100
_TOLERANCE = 1e-4


def compare_logits(ask: Ask, source: str, rows: list[list[str]]) -> bool:
    """Prints how far the imported model's logits are from PyTorch's, and returns whether that is within tolerance."""
    with tempfile.TemporaryDirectory() as model_dir:
        tfner.import_model(source, model_dir=model_dir, source_scheme="bio")
        network = tfner.load(model_dir, precision="float32").network
    import tensorflow as tf

    ours = network.word_outputs(tf.constant([word for row in rows for word in row]), tf.constant([*map(len, rows)]))
    theirs = ask("logits", source, rows)
    difference = np.abs(ours.numpy() - np.transpose([theirs[tag] for tag in network.head.tags.names])).max()
    print(f"{Path(source).name}: the logits of {len(ours):,} words differ by up to {difference:.1e}.", flush=True)
    return bool(difference <= _TOLERANCE)


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("labelled_file")
    parser.add_argument("--sources", nargs="*", default=SOURCES)
    flags = parser.parse_args(arguments)
    records = tfner.read(flags.labelled_file)[:_SENTENCES]
    rows = [word_texts(record, word_offsets(record, WORD_PATTERN)) for record in records]
    with tempfile.TemporaryDirectory() as work, start_worker("classifier", "transformers") as ask:
        for name, (family, settings) in TINY.items():
            ask("make_tiny", f"{work}/{name}", family, settings, [word for row in rows for word in row])
        agree = [compare_logits(ask, source, rows) for source in [*(f"{work}/{name}" for name in TINY), *flags.sources]]
    sys.exit(not all(agree))


if __name__ == "__main__":
    run_tool(main)
