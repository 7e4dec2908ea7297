"""Measures F1 in fields that no packaged encoder has learned from: from names, with example values, and at five shots.

    python -m tools.accuracy.fields DATA [--split=test] [--encoder=E] [--fields=A,B] [--sets=N] [--words=N]

DATA is the data folder, with `unseen` and `named`. A field may have several label sets, whose entities are counted
together. Each type gets three example values at random from the training split. Five shots are the probe that
`tfner train` fits, and the figure is the mean over N support sets. --words samples that many of each field's words.

`forms` has no splits, so every third of its label sets is dev. `wikipedia` is the passages that pre-training leaves
out. Each is scored with the list below that has most of its mentions, and a mention's type is the most specific of its
names in that list.
"""

import collections
import dataclasses
import logging
import random
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tfner
from tfner.corpus.splits import SampleOptions, sample
from tfner.corpus.words import WORD_PATTERN
from tfner.recipes.base import Request
from tfner.recipes.probing.probe import Probe
from tfner.training.examples import Examples
from tfner.training.names.label_sets import BROADER
from tfner.workflows.load import NamedEncoder, open_named
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import first_words, read_set
from tools.common.wikipedia import read_wikipedia

SPECIALIST = ("materials", "trials", "products", "threats", "support_dialogues")
_WIKIPEDIA_DEV = 150  # Passages.
_IN_EVERY_LIST = ("person", "organization", "location", "miscellaneous")
_LISTS = (
    "country, city, body of water, landform, building, road, language, ethnic group",
    "athlete, sports team, sports league, event, sport, country, award, date",
    "monarch, politician, military unit, war, country, political party, weapon, government agency",
    "musician, writer, musical group, album, song, film, book, genre",
    "software, company, vehicle, hardware, programming language, scientist, university, field of study",
    "animal, plant, medical condition, chemical compound, body part, protein, food, astronomical object",
)
_VALUES = 3


class LabelSet(NamedTuple):
    types: Sequence[str]
    train: list[tfner.Record]
    scored: list[tfner.Record]


def read_field(data: Path, name: str, split: str) -> Iterator[LabelSet]:
    if name == "wikipedia":
        held_out = read_wikipedia(data)[1]
        yield from with_closed_lists(held_out[:_WIKIPEDIA_DEV] if split == "dev" else held_out[_WIKIPEDIA_DEV:])
        return
    domains: dict[str, dict[str, list[tfner.Record]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for value, record in read_set(data / "unseen", name):
        domains[value.get("domain", "")][value.get("split", "")].append(record)
    for number, (_, splits) in enumerate(sorted(domains.items())):
        scored = splits[split] + (splits[""] if (number % 3 == 0) == (split == "dev") else [])
        if scored:
            types = sorted({entity.label for record in splits["train"] or scored for entity in record.entities})
            yield LabelSet(types, splits["train"], scored)


def with_closed_lists(records: Sequence[tfner.Record]) -> Iterator[LabelSet]:
    groups = collections.defaultdict(list)
    for record in records:
        chains = [entity.label.split(BROADER) for entity in record.entities]
        best = max(_LISTS, key=lambda names: sum(not set(names.split(", ")).isdisjoint(chain) for chain in chains))
        types = (*best.split(", "), *_IN_EVERY_LIST)
        labels = (next((name for name in chain if name in types), None) for chain in chains)
        kept = (dataclasses.replace(e, label=label) for e, label in zip(record.entities, labels, strict=True) if label)
        groups[types].append(tfner.Record(record.text, tuple(kept)))
    return (LabelSet(types, [], scored) for types, scored in groups.items())


def with_values(types: Sequence[str], train: Sequence[tfner.Record]) -> dict[str, list[str]]:
    """Describes each type by its name and its example values."""
    mentions = [entity for record in train for entity in record.entities]
    random.Random(0).shuffle(mentions)
    values = {label: list(dict.fromkeys(e.text for e in mentions if e.label == label))[:_VALUES] for label in types}
    return {label: ["e.g. " + ", ".join(f'"{value}"' for value in own)] for label, own in values.items()}


def tag_in_each_way(
    encoder: NamedEncoder, reader: tfner.Tagger, labels: LabelSet, sets: int
) -> Iterator[tuple[str, list[tfner.Record]]]:
    """Yields each way's name and its tagged records. `reader` encodes the texts, once for all ways."""
    from tfner.heads.probe import Regression

    passages = reader.passages(labels.scored)
    states = reader.word_states([row for own in passages for row in own])
    ends = np.cumsum([sum(map(len, own)) for own in passages])[:-1]
    names = {label: [label] for label in labels.types}
    tagger = encoder.tagger(names)
    head = tagger.network.head

    def tagged() -> list[tfner.Record]:
        return tagger.predict(labels.scored, np.split(head(states).numpy(), ends)).decode(tagger.calibration)

    yield "names", tagged()
    if labels.train:
        head.assign(encoder.tagger(with_values(labels.types, labels.train)).network.head.matrix_for(head))
        yield "values", tagged()
        for seed in range(sets):
            support = Examples(sample(labels.train, SampleOptions(shots=5, seed=seed))[0], WORD_PATTERN).all_passages
            own = reader.word_states([passage.words for passage in support])
            prior = encoder.prior(head, names)._replace(is_labelled=np.ones(head.width, bool))
            Regression(head, prior, own, support, Probe().defaults(Request({}))["start_penalty"]).fit()
            yield f"five shots {seed}", tagged()


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--encoder", default="default")
    parser.add_argument("--fields", default=",".join([*SPECIALIST, "forms", "wikipedia"]))
    parser.add_argument("--sets", type=int, default=2)
    parser.add_argument("--words", type=int)
    flags = parser.parse_args(arguments)
    encoder = open_named(flags.encoder, "auto")
    reader = encoder.tagger({"person": ["person"]})
    for name in flags.fields.split(","):
        label_sets = list(read_field(flags.data, name, flags.split))
        gold = []
        tagged = collections.defaultdict(list)
        for labels in label_sets:
            shuffled = random.Random(0).sample(labels.scored, len(labels.scored))
            scored = first_words(shuffled, flags.words and flags.words // len(label_sets))
            gold += scored
            for way, records in tag_in_each_way(encoder, reader, labels._replace(scored=scored), flags.sets):
                tagged[way] += records
        scores = collections.defaultdict(list)
        for way, records in tagged.items():
            scores[way.rstrip("0123456789 ")].append(100 * tfner.score(gold, records).f1)
        print(f"{name:18}", "  ".join(f"{way} {statistics.mean(own):.1f}" for way, own in scores.items()), flush=True)


if __name__ == "__main__":
    run_tool(main, logging.ERROR)
