"""Tiny random transformers in Hugging Face's format, made without PyTorch or a download."""

import json
import shutil

import numpy as np
import safetensors.numpy
import tokenizers

import tfner
from tests.helpers import travel

FAST = {"learning_rate": 3e-3, "head_learning_rate": 1e-2, "dropout": 0.0, "output_dropout": 0.0}
_MARKS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_IN_DISTILBERT = {"encoder.": "transformer.", "attention.output.LayerNorm": "sa_layer_norm"}
_IN_DISTILBERT |= {"self.query": "q_lin", "self.key": "k_lin", "self.value": "v_lin", "n.output.dense": "n.out_lin"}
_IN_DISTILBERT |= {
    "intermediate.dense": "ffn.lin1",
    "output.dense": "ffn.lin2",
    "output.LayerNorm": "output_layer_norm",
}


def make_encoder(folder, family="roberta", layers=1, size=32, positions=130, pieces=()):
    """An ELECTRA has embeddings of half the size. A SentencePiece vocabulary also has the `pieces`."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = _tokenizer(family, pieces)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_type": family, "vocab_size": tokenizer.get_vocab_size(), "hidden_size": size}
    config |= {"num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 2 * size}
    config |= {"max_position_embeddings": positions, "layer_norm_eps": 1e-5}
    width = size // 2 if family == "electra" else size
    config |= {"embedding_size": width} if family == "electra" else {}
    if family == "distilbert":
        config |= {"hidden_dim": config.pop("intermediate_size"), "layer_norm_eps": 1e-12}
    (folder / "config.json").write_text(json.dumps(config))

    tables = {"word": config["vocab_size"], "position": positions, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, width) for name, rows in tables.items()}
    parts = {"embeddings.LayerNorm": (width,)} | ({"embeddings_project": (size, width)} if width < size else {})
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
    for berts, theirs in _IN_DISTILBERT.items() if family == "distilbert" else ():
        weights = {name.replace(berts, theirs): array for name, array in weights.items() if "token_type" not in name}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


def add_classifier(encoder, folder, columns):
    """Copies an encoder as a model for token classification. `columns` has each label's weights, and then its bias."""
    shutil.copytree(encoder, folder)
    config, head = json.loads((folder / "config.json").read_text()), np.array(list(columns.values()), np.float32)
    config |= {"id2label": dict(enumerate(columns)), "architectures": ["TinyForTokenClassification"]}
    (folder / "config.json").write_text(json.dumps(config))
    prefix = {"camembert": "roberta"}.get(config["model_type"], config["model_type"])
    weights = {f"{prefix}.{n}": array for n, array in safetensors.numpy.load_file(folder / "model.safetensors").items()}
    weights |= {"classifier.weight": head[:, :-1].copy(), "classifier.bias": head[:, -1].copy()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


def fit_columns(encoder, model_dir, scheme="bio"):
    """Fits a head to `travel`, and returns it for `add_classifier`, with the labels in another order than tfner's."""
    settings = {"recipe": "probe", "head_layers": 1, "dev_share": 0, "start_penalty": 0, "scheme": scheme}
    network = tfner.train(travel(200), model_dir=model_dir, encoder=encoder, **settings).network
    head = np.vstack([network.head.kernel.numpy(), network.head.bias.numpy()])
    return dict(reversed(list(zip(network.head.tags.names, head.T, strict=True))))


def _tokenizer(family, extra_pieces=()):
    """It knows each word of `travel` as one piece or two."""
    texts = [" " + record.text.partition(": ")[2] for record in travel(200)] + [" : 0123456789 aaaa a aa ee eee"] * 3
    words = sorted({word for text in texts for word in text.split()})
    if family == "bert":
        tokenizer = tokenizers.BertWordPieceTokenizer()
        tokenizer.train_from_iterator(texts, 150, show_progress=False)
    elif family == "roberta":
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train_from_iterator(texts, 355, special_tokens=_MARKS, show_progress=False)
    elif family in ("distilbert", "electra"):  # Training would not give the same ids each time.
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words, *(f"##{digit}" for digit in range(10))]
        tokenizer = tokenizers.BertWordPieceTokenizer({piece: n for n, piece in enumerate(pieces)}, lowercase=False)
    else:
        pieces = [("▁" + word, -6.0) for word in words] + [(char, -7.3) for char in sorted(set("▁" + "".join(words)))]
        vocabulary = [(mark, 0.0) for mark in _MARKS] + pieces + [("ee", -8.1), *extra_pieces]
        vocabulary += [("<unk>", -100.0)] * (family == "camembert")  # Older versions of transformers listed it twice.
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, unk_id=3))
    return tokenizer
