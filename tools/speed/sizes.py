"""Times two transformers in turns, in each precision, and gives how many times as fast the first is.

    python -m tools.speed.sizes MODEL_DIR OTHER_MODEL_DIR FILE [FILE ...] [--words=2500] [--seed=0]

A seeded sample of the labelled sentences in each FILE is tagged as raw text. A ratio is the median over the rounds.
"""

import random
import statistics
from pathlib import Path

import tfner
from tfner.cli.printing import print_table
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import first_words
from tools.common.timing import cpu_instructions, seconds

_ROUNDS = 3
_LATENCY_TEXTS = 20


def compare(taggers: list[tfner.Tagger], texts: list[str]) -> list[str]:
    """Returns each side's words a second and their ratio, and each side's milliseconds for one sentence."""
    words = sum(len(text.split()) for text in texts)
    rates = [[words / seconds(tagger.tag, texts) for tagger in taggers] for _ in range(_ROUNDS)]
    latencies = [[1000 * seconds(tagger.tag, [text]) for tagger in taggers] for text in texts[:_LATENCY_TEXTS]]
    return [
        *(f"{statistics.median(own):,.0f}" for own in zip(*rates, strict=True)),
        f"{statistics.median(first / second for first, second in rates):.2f}",
        *(f"{statistics.median(own):.1f}" for own in zip(*latencies, strict=True)),
    ]


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dirs", nargs=2, type=Path)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--words", type=int, default=2500)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args(arguments)
    samples = {}
    for file in flags.files:
        records = tfner.read(file)
        random.Random(flags.seed).shuffle(records)
        samples[file.name] = [record.text for record in first_words(records, flags.words)]
    rows = []
    for precision in ("float32", "bfloat16", "int8"):
        taggers = [tfner.load(folder, precision=precision) for folder in flags.model_dirs]
        for tagger in taggers:
            tagger.tag(["The first call traces the graph."])
        rows += [[f"{precision}, {name}", *compare(taggers, texts)] for name, texts in samples.items()]
    print(f"The CPU has {cpu_instructions()}.")
    print_table(["", "words a second", "the other's", "ratio", "latency, ms", "the other's"], rows, has_total=False)


if __name__ == "__main__":
    run_tool(main)
