"""The worker for `tools.checks.import_parity`: transformers' token classifiers, with PyTorch."""

import tokenizers
import torch
import transformers

from tools.peers.launch import serve

_LABELS = ["B-PER", "O", "I-LOC", "I-PER", "B-LOC"]


def make_tiny(folder: str, family: str, settings: dict, words: list[str]) -> None:
    """Saves a random classifier of this family, with a tokenizer of the family's class that has learned the words."""
    torch.manual_seed(0)
    blank = transformers.AutoConfig.for_model(family)
    tokenizer = transformers.TOKENIZER_MAPPING[type(blank)]()
    if isinstance(tokenizer.backend_tokenizer.model, tokenizers.models.Unigram):
        subwords = [*tokenizer._vocab, ("<s>", 0.0), ("</s>", 0.0), *((f"▁{word[:3]}", -3.0) for word in set(words))]
        tokenizer = type(tokenizer)(vocab=[*dict(subwords).items(), *((char, -5.0) for char in {*"".join(words), "▁"})])
    else:
        tokenizer = tokenizer.train_new_from_iterator([words], 100, show_progress=False)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": len(tokenizer)}
    config = transformers.AutoConfig.for_model(family, id2label=dict(enumerate(_LABELS)), **sizes | settings)
    model = transformers.AutoModelForTokenClassification.from_config(config)
    for weight in model.parameters():  # A new model's biases are 0 and its norms 1, which would hide a mix-up.
        weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def logits(name: str, rows: list[list[str]]) -> dict[str, list[float]]:
    """Returns each label's logit at each word's first subword, with each row run alone."""
    model = transformers.AutoModelForTokenClassification.from_pretrained(name)
    found = []
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    for row in rows:
        inputs = tokenizer(row, is_split_into_words=True, return_tensors="pt")
        with torch.inference_mode():
            found.append(model(**inputs).logits[0, [*map(inputs.word_ids().index, range(len(row)))]])
    return {label: torch.cat(found)[:, output].tolist() for output, label in model.config.id2label.items()}


if __name__ == "__main__":
    serve(make_tiny, logits)
