"""Tiny random transformers in Hugging Face's format, made without PyTorch or a download."""

import json

import numpy as np
import safetensors.numpy
import tokenizers

from tests.helpers import travel

FAST = {"learning_rate": 3e-3, "head_learning_rate": 1e-2, "dropout": 0.0, "output_dropout": 0.0}
_MARKS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def make_encoder(folder, family="roberta", layers=1, size=32, positions=130):
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = _tokenizer(family)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_type": family, "vocab_size": tokenizer.get_vocab_size(), "hidden_size": size}
    config |= {"num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 2 * size}
    config |= {"max_position_embeddings": positions, "layer_norm_eps": 1e-5}
    (folder / "config.json").write_text(json.dumps(config))

    tables = {"word": config["vocab_size"], "position": positions, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, size) for name, rows in tables.items()}
    parts = {"embeddings.LayerNorm": (size,)}
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            parts[f"{layer}.attention.{name}"] = (size, size)
        parts |= {f"{layer}.intermediate.dense": (2 * size, size), f"{layer}.output.dense": (size, 2 * size)}
        parts |= {f"{layer}.attention.output.LayerNorm": (size,), f"{layer}.output.LayerNorm": (size,)}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    weights = {
        name: random.normal(name.endswith("Norm.weight"), 0.5 if "word" in name else 0.1, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


def _tokenizer(family):
    """It knows each word of `travel` as one piece or two."""
    texts = [" " + record.text.partition(": ")[2] for record in travel(200)] + [" : 0123456789 aaaa a aa ee eee"] * 3
    if family == "bert":
        tokenizer = tokenizers.BertWordPieceTokenizer()
        tokenizer.train_from_iterator(texts, 150, show_progress=False)
    elif family == "roberta":
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train_from_iterator(texts, 355, special_tokens=_MARKS, show_progress=False)
    else:
        words = sorted({word for text in texts for word in text.split()})
        pieces = [("▁" + word, -6.0) for word in words] + [(char, -7.3) for char in sorted(set("▁" + "".join(words)))]
        vocabulary = [(mark, 0.0) for mark in _MARKS] + pieces + [("ee", -8.1)]
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, unk_id=3))
    return tokenizer
