"""The worker for `tools.speed.tagging`: spaCy's default NER pipeline."""

import time

import spacy
from spacy.training import Example

from tools.peers.launch import serve

_NLP = spacy.blank("en")


def train(records: list[tuple[str, list]]) -> None:
    """Trains for one epoch, so that the parser makes the transitions of a real model."""
    examples = [
        Example.from_dict(_NLP.make_doc(text), {"entities": list(map(tuple, spans))}) for text, spans in records
    ]
    _NLP.add_pipe("ner")
    optimizer = _NLP.initialize(lambda: examples)
    for batch in spacy.util.minibatch(examples, 32):
        _NLP.update(batch, sgd=optimizer)


def seconds(texts: list[str], batch_size: int, processes: int) -> float:
    """Returns the time that it takes to tag the texts and read their entities."""
    start = time.perf_counter()
    for document in _NLP.pipe(texts, batch_size=batch_size, n_process=processes):
        [(entity.start_char, entity.end_char, entity.label_) for entity in document.ents]
    return time.perf_counter() - start


if __name__ == "__main__":
    serve(train, seconds)
