"""Measures the F1 and the calibration of `tfner train` with its defaults, from five sentences for each type.

    python -m tools.accuracy.few_shot DATA RESULTS [--split=test] [--corpora=A,B] [--sets=N] [--shots=K] [--adapt]
                                      [--unlabeled=N] [--dev_size=N] [--test_size=N] [--names=swapped|meaningless]
                                      [--int8] [NAME=VALUE ...]

DATA is the data folder. Each run's figures go to a file in RESULTS, and a finished run is not repeated, so a test set
is scored once. --unlabeled gives each run that many other training sentences without their labels. NAME=VALUE is a
setting, with a Python literal as its value. With --shots=0 the model has only the names of the types. --names
describes each type by the next one's name, or by T1, T2 and so on. --corpora=languages means the other languages.
--int8 scores each model again in that precision.
"""

import argparse
import ast
import gc
import json
import random
import statistics
import tempfile
from pathlib import Path

import numpy as np

import tfner
from tfner.runs.workspace import TrainingFailed
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import LANGUAGES, NAMES, Corpus, read_corpus

_BINS = 10
_FROZEN = ("probe", "adapt", "names", "extend")  # The recipes that do not change the encoder.


def calibration_error(gold: list[tfner.Record], tagged: list[tfner.Record]) -> float:
    """Returns the expected calibration error: the gap between the entities' scores and their precision, in ten bins."""
    pairs = [
        (found.score, any((e.start, e.end, e.label) == (found.start, found.end, found.label) for e in truth.entities))
        for truth, record in zip(gold, tagged, strict=True)
        for found in record.entities
    ]
    if not pairs:
        return np.nan
    scores, is_right = np.array(pairs).T
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
    gaps = np.bincount(bins, weights=scores - is_right)
    return float(np.abs(gaps).sum() / len(pairs))


class Scorer:
    """Scores models on the same records. It computes the output of a frozen encoder only for the first of them."""

    def __init__(self, records: list[tfner.Record]) -> None:
        self._records = records
        self._states = None

    def tag(self, tagger: tfner.Tagger) -> list[tfner.Record]:
        is_frozen = tagger.training["recipe"] in _FROZEN and "student" not in tagger.training
        predictions = tagger.predict(self._records, self._logits(tagger) if is_frozen else None)
        return predictions.decode(tagger.calibration)

    def __call__(self, tagger: tfner.Tagger) -> dict[str, float]:
        training = tagger.training
        tagged = self.tag(tagger)
        scores = tfner.score(self._records, tagged)
        result = {"F1": 100 * scores.f1, "recall": 100 * scores.recall}
        if "cross_validation" in training:
            result |= {"estimate": 100 * training["cross_validation"]["f1"], "temperature": tagger.temperature}
        return result | {"ECE": calibration_error(self._records, tagged)}

    def _logits(self, tagger: tfner.Tagger) -> list[np.ndarray]:
        """Returns float32[words, tags] for each record, from the tagger's head and the shared encoder output."""
        passages = tagger.passages(self._records)
        rows = [row for own in passages for row in own]
        if self._states is None:
            self._states = tagger.word_states(rows)
        ends = np.cumsum([sum(map(len, own)) for own in passages])
        return np.split(tagger.network.head(self._states).numpy(), ends[:-1])


def measure(corpus: Corpus, number: int, scorers: dict[str, Scorer], flags: argparse.Namespace) -> dict[str, float]:
    """Learns from one support set, and returns the model's scores. A run that fails counts as an F1 of 0."""
    support = corpus.support(number, flags.shots) if flags.shots else None
    settings = {name: ast.literal_eval(value) for name, value in (pair.split("=") for pair in flags.settings)}
    labels = sorted({entity.label for record in support or corpus.train for entity in record.entities})
    if flags.names or not support:
        names = {"swapped": [*labels[1:], labels[0]], "meaningless": [f"T{n + 1}" for n in range(len(labels))]}
        settings["types"] = dict(zip(labels, names.get(flags.names, labels), strict=True))
    if flags.unlabeled:
        taken = {record.text for record in (*support, *corpus.dev)}
        others = [record for record in corpus.train if record.text not in taken]
        settings["unlabeled"] = random.Random(number).sample(others, min(flags.unlabeled, len(others)))
    learn = tfner.adapt if flags.adapt else tfner.train
    with tempfile.TemporaryDirectory() as model_dir:
        try:
            tagger = learn(support, model_dir=model_dir, **settings)
        except TrainingFailed:
            return {"F1": 0.0, "F1 in int8": 0.0} if flags.int8 else {"F1": 0.0}
        result = scorers["float32"](tagger)
        if flags.int8:
            result["F1 in int8"] = scorers["int8"](tfner.load(model_dir, precision="int8"))["F1"]
        return result


def run_name(flags: argparse.Namespace) -> str:
    """Returns the part of a result's file name that tells runs with different flags apart."""
    command = "adapt" if flags.adapt else "train"
    parts = [flags.split, command, flags.shots, flags.unlabeled, *flags.settings]
    parts += [value for value in (flags.names, flags.test_size) if value]
    if flags.int8:
        parts.append("int8")
    if flags.split == "dev":
        parts.append(f"dev_size={flags.dev_size}")
    return "-".join(map(str, parts)).replace("/", "_")


def scored_records(corpus: Corpus, flags: argparse.Namespace) -> list[tfner.Record]:
    if flags.split == "dev":
        return random.Random(0).sample(corpus.dev, min(flags.dev_size, len(corpus.dev)))
    if flags.test_size:
        return random.Random(0).sample(corpus.test, flags.test_size)
    return corpus.test


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--corpora", default=",".join(NAMES))
    parser.add_argument("--adapt", action="store_true", help="use adapt in place of train")
    parser.add_argument("--int8", action="store_true")
    parser.add_argument("--names", choices=("swapped", "meaningless"))
    parser.add_argument("--sets", type=int)
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--unlabeled", type=int, default=0)
    parser.add_argument("--dev_size", type=int, default=500)
    parser.add_argument("--test_size", type=int)
    flags = parser.parse_intermixed_args(arguments)
    flags.results.mkdir(parents=True, exist_ok=True)
    corpora = LANGUAGES if flags.corpora == "languages" else flags.corpora.split(",")
    for name in corpora:
        corpus = read_corpus(flags.data, name)
        records = scored_records(corpus, flags)
        scorers = {"float32": Scorer(records), "int8": Scorer(records)}
        sets = (flags.sets or corpus.sets) if flags.shots else 1
        rows = []
        for number in range(sets):
            file = flags.results / f"{name}-{run_name(flags)}-{number}.json"
            if not file.exists():
                file.write_text(json.dumps(measure(corpus, number, scorers, flags)))
                gc.collect()
            rows.append(json.loads(file.read_text()))
        means = (f"{key} {statistics.mean(row[key] for row in rows if key in row):.3f}" for key in max(rows, key=len))
        print(f"{name:15}", "  ".join(means), "  each F1:", *(f"{row['F1']:.1f}" for row in rows), flush=True)


if __name__ == "__main__":
    run_tool(main)
