"""Self-training under `--recipe=auto`: the finished model goes on learning from its own entities in unlabelled text.

Relearning its own answers would teach it nothing. So mentions are swapped between the sentences, and the model has to
find each one in contexts where the teacher never saw it.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.optimize

from tfner.corpus.records import Record
from tfner.messages import counted, log
from tfner.scoring.f1 import score
from tfner.tagger import Decode, Tagger
from tfner.training.examples import Example, Examples
from tfner.training.loop import fit
from tfner.training.objectives import Supervised
from tfner.training.options import TrainOptions
from tfner.training.site import Site

_MOST_WORDS = 30_000  # Of unlabelled text, unless the labelled text is more.
_FEWEST_SENTENCES, _MOST_HELD = 100, 150
_GOLD_SHARE = 0.25  # The labelled examples are repeated until they are so many for each unlabelled one.
_LEAST_AGREEMENT = 0.6  # F1. A student that is further from its teacher has drifted.
_SETTINGS: dict[str, Any] = {"batch_size": 16, "learning_rate": 5e-5, "head_learning_rate": 1e-4, "join_rate": 0.0}
_SWAP_RATE = 0.5


def self_train(
    tagger: Tagger,
    examples: Examples,
    unlabeled: Sequence[Example],
    dev: Sequence[Record],
    options: TrainOptions,
    site: Site,
) -> None:
    """Turns the tagger into its student, or leaves it as it is if the student fails its checks."""
    texts = _sample(unlabeled, max(_MOST_WORDS, sum(len(example.words) for example in examples.own)), options.seed)
    if len(texts) < _FEWEST_SENTENCES:
        log.warning(f"--unlabeled is not used: it has fewer than {_FEWEST_SENTENCES} different sentences.")
        return
    log.info(f"Labelling {counted(len(texts), 'sentence')} of --unlabeled, to learn from.")
    network, cut = tagger.network, min(len(texts) // 5, _MOST_HELD)
    held, before = texts[:cut], tagger.encode(texts[:cut])
    dev_f1 = tagger.evaluate(dev).f1 if dev else 0.0
    options = dataclasses.replace(options, **_SETTINGS)
    labelled = tagger.encode(texts[cut:])(tagger.temperature, 0.0)
    repeats = max(round(_GOLD_SHARE * len(labelled) / len(examples.own)), 1)
    records = labelled + repeats * examples.records
    both = Examples(records, tagger.word_pattern, network.tags.scheme, options, examples.types)

    kept = {name: weight.numpy() for name, weight in network.named_weights().items()}
    site.workspace.stage = "student-1"
    fit(Supervised(network, lambda _: [both], options.seed, _SWAP_RATE), options, site, epochs=1)
    after = tagger.encode(held)
    agreement = score(before(1.0, 0.0), after(1.0, 0.0)).f1
    if agreement < _LEAST_AGREEMENT or (dev and tagger.evaluate(dev).f1 < dev_f1):
        reason = f"agrees with it on only {agreement:.0%}" if agreement < _LEAST_AGREEMENT else "has a lower dev F1"
        log.warning(f"--unlabeled did not help: the model from --train alone is kept, as its student {reason}.")
        for name, weight in network.named_weights().items():
            weight.assign(kept[name])
        return
    _carry_calibration(tagger, before, after)
    tagger.training["student"] = {"sentences": len(labelled), "agreement": agreement}


def _sample(unlabeled: Sequence[Example], most_words: int, seed: int) -> list[Record]:
    """Different sentences in a random order, as records with their own words."""
    distinct = list(dict.fromkeys(tuple(example.words) for example in unlabeled))
    records, words = [], 0
    for row in map(distinct.__getitem__, np.random.default_rng(seed).permutation(len(distinct))):
        if (words := words + len(row)) > most_words:
            break
        ends = np.cumsum([len(word) + 1 for word in row]).tolist()
        tokens = tuple((end - 1 - len(word), end - 1) for word, end in zip(row, ends, strict=True))
        records.append(Record(" ".join(row), tokens=tokens))
    return records


def _carry_calibration(tagger: Tagger, teacher: Decode, student: Decode) -> None:
    """No labelled record is new to the student. So on new text it is made as sure, and as eager, as its teacher."""

    def scores(decode: Decode, temperature: float, bias: float) -> list[float]:
        return [entity.score or 0.0 for record in decode(temperature, bias) for entity in record.entities or ()]

    def closest(distance: Any, low: float, high: float) -> float:
        return float(scipy.optimize.minimize_scalar(distance, bounds=(low, high), options={"xatol": 0.02}).x)

    sureness, count = np.mean(scores(teacher, tagger.temperature, 0.0)), len(scores(teacher, 1.0, tagger.outside_bias))
    temperature = math.exp(closest(lambda x: abs(np.mean(scores(student, math.exp(x), 0.0)) - sureness), -1.5, 3))
    tagger.temperature = round(temperature, 2)
    if tagger.outside_bias:
        biases = (-temperature * np.arange(0, 12.1, 0.25)).round(2).tolist()
        found = {bias + 0.0: min(len(scores(student, 1.0, bias)), count) for bias in biases}
        tagger.outside_bias = max(found, key=found.__getitem__)
