"""Measures the peak memory of `tfner pretrain` on a column file, and on ten copies of it.

    python -m tools.memory.pretraining FILE [--head=prototype] [--encoder=E] [other flags of tfner pretrain]

The default encoder is a tiny random one, so that the figure shows the corpus and not the model.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
import tokenizers

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.processes import run_tfner

_SIZE, _POSITIONS, _PIECES = 8, 514, 355


def write_tiny_encoder(folder: Path, corpus: Path) -> Path:
    """Saves a random RoBERTa with one layer in Hugging Face's format. Its tokenizer is trained on the corpus."""
    folder.mkdir()
    tokenizer, special = tokenizers.ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator(
        (r.text for r in tfner.read(corpus)), _PIECES, special_tokens=special, show_progress=False
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_type": "roberta", "vocab_size": _PIECES, "hidden_size": _SIZE, "intermediate_size": _SIZE}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": _POSITIONS}
    (folder / "config.json").write_text(json.dumps(config))

    random, layer = np.random.default_rng(0), "encoder.layer.0"
    tables = {"word": _PIECES, "position": _POSITIONS, "token_type": 2}
    dense = [f"{layer}.attention.{name}" for name in ("self.query", "self.key", "self.value", "output.dense")]
    dense += [f"{layer}.intermediate.dense", f"{layer}.output.dense"]
    norms = [f"{name}.LayerNorm" for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output")]
    rows = {f"embeddings.{name}_embeddings": count for name, count in tables.items()} | dict.fromkeys(dense, _SIZE)
    weights = {f"{name}.weight": random.normal(0, 0.1, (count, _SIZE)) for name, count in rows.items()}
    weights |= {f"{name}.weight": np.ones(_SIZE) for name in norms}
    weights |= {f"{name}.bias": np.zeros(_SIZE) for name in dense + norms}
    arrays = {name: weight.astype(np.float32) for name, weight in weights.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    return folder


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__, passes_flags_on=True)
    parser.add_argument("file", type=Path)
    flags, pretrain_flags = parser.parse_known_args(arguments)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        encoder = write_tiny_encoder(folder / "tiny", flags.file)
        for copies in (1, 10):
            (folder / "corpus").write_bytes((flags.file.read_bytes() + b"\n\n") * copies)
            paths = [f"--train={folder / 'corpus'}", f"--encoder={encoder}", f"--model_dir={folder / str(copies)}"]
            seconds, gigabytes = run_tfner("pretrain", *paths, *pretrain_flags)
            print(f"{copies:2} times the corpus: {gigabytes:.2f} GB, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    run_tool(main)
