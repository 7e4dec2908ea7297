"""Times `Tagger.tag` beside spaCy's default NER pipeline, in turns, from raw text to entities.

    python -m tools.speed.tagging MODEL_DIR TRAIN TEXTS

spaCy trains on the start of TRAIN. Both sides tag the labelled file TEXTS, in the file's order. Latency is measured
twice: with the sides taking turns sentence by sentence, which slows both, and with each tagging its sentences in a row.
"""

import os
import statistics
from collections.abc import Callable

import tfner
from tfner.cli.printing import print_table
from tools.common.command_line import new_parser, run_tool
from tools.common.timing import seconds
from tools.peers.launch import Ask, start_worker

_ROUNDS = 5
_LATENCY_TEXTS = 200
_SPACY_RECORDS = 2000
_TEXTS_IN_A_ROW = 50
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
    tagger = tfner.load(flags.model_dir)
    records = tfner.read(flags.texts)
    texts = [record.text for record in records]
    words = sum(len(text.split()) for text in texts)
    raw = tagger.evaluate(tfner.Record(record.text, record.entities) for record in records)  # This also warms up.
    with start_worker("spacy") as ask:
        peer, theirs = fastest_spacy(ask, tfner.read(flags.train), texts)
        sides = {peer: theirs, "tfner": lambda texts: seconds(tagger.tag, texts)}
        rounds = [{name: timer(texts) for name, timer in sides.items()} for _ in range(_ROUNDS)]
        in_turns = [{name: timer([text]) for name, timer in sides.items()} for text in texts[:_LATENCY_TEXTS]]
        rows = []
        for name, timer in sides.items():
            throughput = words / statistics.median(times[name] for times in rounds)
            latency_in_turns = 1000 * statistics.median(times[name] for times in in_turns)
            latency_in_a_row = 1000 * statistics.median(timer([text]) for text in texts[:_TEXTS_IN_A_ROW])
            rows.append([name, f"{throughput:,.0f}", f"{latency_in_turns:.1f}", f"{latency_in_a_row:.1f}"])
    print_table(["", "words a second", "latency in turns, ms", "latency in a row, ms"], rows, has_total=False)
    ratio = statistics.median(times[peer] / times["tfner"] for times in rounds)
    print(f"tfner has {ratio:.2f} times spaCy's throughput, at an F1 of {100 * raw.f1:.2f}.")


if __name__ == "__main__":
    run_tool(main)
