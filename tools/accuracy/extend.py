"""Measures `tfner train --extend`: each type in turn is added to a model of the others, from five sentences a type.

    python -m tools.accuracy.extend DATA CORPUS [--split=test] [--sets=N] [--size=N] [--encoder=NAME]

The old model learns from a support set without one type's labels, and is extended with the same sentences and only
that type's labels. It is compared with a model that learns all labels at once. Old types are scored together.
"""

import dataclasses
import random
import statistics
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

import tfner
from tools.accuracy.few_shot import Scorer
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import read_corpus


def with_types(records: Sequence[tfner.Record], types: Collection[str]) -> list[tfner.Record]:
    return [dataclasses.replace(r, entities=tuple(e for e in r.entities if e.label in types)) for r in records]


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--sets", type=int, default=1)
    parser.add_argument("--size", type=int, default=500, help="sentences to score")
    parser.add_argument("--encoder", default="default")
    flags = parser.parse_args(arguments)
    corpus = read_corpus(flags.data, flags.corpus)
    rows = []
    records = getattr(corpus, flags.split)
    gold = random.Random(0).sample(records, min(flags.size, len(records)))
    scorer = Scorer(gold)

    def f1(tagger: tfner.Tagger, types: Collection[str]) -> float:
        return 100 * tfner.score(with_types(gold, types), with_types(scorer.tag(tagger), types)).f1

    with tempfile.TemporaryDirectory() as folder:

        def train(name: str, examples: list[tfner.Record], **settings: object) -> tfner.Tagger:
            return tfner.train(examples, model_dir=Path(folder, name), overwrite=True, dev_share=0, **settings)

        for support in map(corpus.support, range(flags.sets)):
            whole = train("whole", support, encoder=flags.encoder)
            for label in whole.types:
                others = set(whole.types) - {label}
                old = train("old", with_types(support, others), encoder=flags.encoder)
                new = train("new", with_types(support, [label]), extend=Path(folder, "old"))
                rows.append([f1(old, others), f1(new, others), f1(new, [label]), f1(whole, [label])])
                print(f"{label:16}", *(f"{value:5.1f}" for value in rows[-1]), flush=True)
    means = (statistics.mean(column) for column in zip(*rows, strict=True))
    print("Old types: {:.1f} before, {:.1f} after. New type: {:.1f} added, {:.1f} learned at once.".format(*means))


if __name__ == "__main__":
    run_tool(main)
