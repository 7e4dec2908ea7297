"""Times `Tagger.tag` beside spaCy's default NER pipeline, in turns, from raw text to entities.

    python -m tools.speed.tagging MODEL_DIR TRAIN TEXTS

spaCy trains on the start of TRAIN. Both sides tag the labelled file TEXTS, in the file's order.
"""

import os
import statistics
from collections.abc import Callable

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.timing import seconds
from tools.peers.launch import Ask, start_worker

_ROUNDS, _LATENCY_TEXTS, _SPACY_RECORDS = 5, 200, 2000
Timer = Callable[[list[str]], float]  # Tags texts, and returns the seconds that this took.


def fastest_spacy(ask: Ask, records: list[tfner.Record], texts: list[str]) -> tuple[str, Timer]:
    """Trains spaCy, and returns a label and a timer for its fastest batch size and number of processes."""
    ask("train", [(r.text, [(e.start, e.end, e.label) for e in r.entities]) for r in records[:_SPACY_RECORDS]])
    counts = {1, 2, os.cpu_count() or 1}
    tried = {(size, count): ask("seconds", texts, size, count) for size in (64, 256, 1000) for count in counts}
    size, count = min(tried, key=tried.__getitem__)
    return (
        f"spaCy, batch {size}, processes {count}",
        lambda texts: ask("seconds", texts, size, count if len(texts) > 1 else 1),
    )


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("train")
    parser.add_argument("texts")
    flags = parser.parse_args(arguments)
    tagger, records = tfner.load(flags.model_dir), tfner.read(flags.texts)
    texts = [record.text for record in records]
    words = sum(len(text.split()) for text in texts)
    raw = tagger.evaluate(tfner.Record(record.text, record.entities) for record in records)  # This also warms up.
    with start_worker("spacy") as ask:
        peer, theirs = fastest_spacy(ask, tfner.read(flags.train), texts)
        runs = {peer: theirs, f"tfner, at F1 {100 * raw.f1:.2f}": lambda texts: seconds(tagger.tag, texts)}
        rounds = [[run(texts) for run in runs.values()] for _ in range(_ROUNDS)]
        singly = [[run([text]) for run in runs.values()] for text in texts[:_LATENCY_TEXTS]]
    for label, times, latencies in zip(runs, zip(*rounds, strict=True), zip(*singly, strict=True), strict=True):
        speed, latency = words / statistics.median(times), 1000 * statistics.median(latencies)
        print(f"{label}: {speed:,.0f} words a second, one sentence {latency:.1f} ms")
    print(f"tfner is {statistics.median(first / second for first, second in rounds):.2f} times as fast.")


if __name__ == "__main__":
    run_tool(main)
