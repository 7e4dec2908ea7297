"""The worker for `tools.checks.transformers_parity`: transformers with PyTorch."""

import torch
import transformers

from tools.peers.launch import serve


def states(name: str, rows: list[list[str]], precision: str) -> list[list[float]]:
    """Returns the last layer's state at each word's first subword, with each row run alone."""
    model = transformers.AutoModel.from_pretrained(name).to(getattr(torch, precision))
    found = []
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    for row in rows:
        inputs = tokenizer(row, is_split_into_words=True, return_tensors="pt")
        with torch.inference_mode():
            found += model(**inputs).last_hidden_state[0, [*map(inputs.word_ids().index, range(len(row)))]].tolist()
    return found


if __name__ == "__main__":
    serve(states)
