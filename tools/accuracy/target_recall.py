"""Checks that `tfner train --target_recall` reaches its target on new text, or says that it may not.

    python -m tools.accuracy.target_recall DATA RESULTS [--split=test] [--corpora=A,B] [--target=0.95] [--sets=N]
                                           [--shots=K] [--dev_size=N] [--encoder=NAME]

DATA is the data folder. For each support set it prints what the run claimed, the share of the entities that its model
covers, and the share of the other text. Each run's figures go to a file in RESULTS, and a finished run is not repeated,
so a test set is scored once.
"""

import argparse
import gc
import json
import logging
import logging.handlers
import random
import statistics
import tempfile
from pathlib import Path

import tfner
from tools.accuracy.few_shot import Scorer
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import read_corpus


def measure(support: list[tfner.Record], gold: list[tfner.Record], scorer: Scorer, flags: argparse.Namespace) -> dict:
    """Learns from one support set. A run has claimed the target unless it warned about it."""
    said, logger = logging.handlers.BufferingHandler(capacity=10**6), logging.getLogger("tfner")
    said.setLevel(logging.WARNING)
    logger.addHandler(said)
    try:
        with tempfile.TemporaryDirectory() as model_dir:
            tagger = tfner.train(support, model_dir=model_dir, target_recall=flags.target, encoder=flags.encoder)
    finally:
        logger.removeHandler(said)
    scores = tfner.score(gold, scorer.tag(tagger))
    return {
        "claimed": not any(record.getMessage().startswith("--target_recall") for record in said.buffer),
        "bias": tagger.outside_bias,
        "covered": scores.covered,
        "over_covered": scores.over_covered,
    }


def summary(rows: list[dict], target: float) -> str:
    reached = [row for row in rows if row["covered"] >= target]
    claims, kept = (sum(row["claimed"] for row in part) for part in (rows, reached))
    covered, over_covered = (statistics.mean(row[key] for row in rows) for key in ("covered", "over_covered"))
    return (
        f"reached in {len(reached)} of {len(rows)}; claimed in {claims}, of which wrongly in {claims - kept}; "
        f"covered {covered:.1%}, over-covered {over_covered:.1%}"
    )


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--corpora", default="conll2003,wnut17,mit_restaurant")
    parser.add_argument("--encoder", default="default")
    parser.add_argument("--target", type=float, default=0.95)
    for name, default in (("sets", 10), ("shots", 5), ("dev_size", 300)):
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args(arguments)
    flags.results.mkdir(parents=True, exist_ok=True)
    split = "test" if flags.split == "test" else f"dev{flags.dev_size}"
    kind = f"{split}-{flags.shots}-{flags.target}-{Path(flags.encoder).name}"
    for name in flags.corpora.split(","):
        corpus, rows = read_corpus(flags.data, name), []
        dev = random.Random(0).sample(corpus.dev, min(flags.dev_size, len(corpus.dev)))
        gold = corpus.test if flags.split == "test" else dev
        scorer = Scorer(gold)
        for number in range(flags.sets):
            file = flags.results / f"{name}-{kind}-{number}.json"
            if not file.exists():
                file.write_text(json.dumps(measure(corpus.support(number, flags.shots), gold, scorer, flags)))
                gc.collect()
            rows.append(row := json.loads(file.read_text()))
            print(
                f"{name:15} set {number}  {'claimed' if row['claimed'] else 'warned ':7}  bias {row['bias']:6.2f}  "
                f"covered {row['covered']:6.1%}  over-covered {row['over_covered']:5.1%}",
                flush=True,
            )
        print(f"{name:15}", summary(rows, flags.target), flush=True)


if __name__ == "__main__":
    run_tool(main, logging.WARNING)
