"""The benchmark corpora, in the splits of Huang et al., from a data folder laid out as docs/results.md describes."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import tfner
from tfner.corpus.sampling import SampleOptions, sample

NAMES = ("conll2003", "wnut17", "wikigold", "mit_movie", "mit_restaurant", "snips", "atis")
_FILES = {  # Training, dev and test data.
    "conll2003": ("train.words", "dev.words", "test.words"),
    "wnut17": ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"),
    "mit_movie": ("trivia10k13train.bio", None, "trivia10k13test.bio"),
    "mit_restaurant": ("restauranttrain.bio", None, "restauranttest.bio"),
    "snips": ("train", "valid", "test"),
    "atis": ("train", "valid", "test"),
}
_PUBLISHED = {"conll2003": "conll2003", "wnut17": "wnut17/huang2021"}  # Where the paper's own support sets are.
_DEV_SIZE = 1000


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Without a dev set of its own, a corpus lends some of its training sentences."""

    data: Path
    name: str
    train: list[tfner.Record]
    dev: list[tfner.Record]
    test: list[tfner.Record]

    @property
    def sets(self) -> int:
        """How many support sets a mean is taken over."""
        return 5 if self.name in ("snips", "atis") else 10

    def support(self, number: int, shots: int = 5) -> list[tfner.Record]:
        """The paper's own set where it is published, and else that of `tfner sample` with this seed."""
        if self.name in _PUBLISHED and shots == 5:
            return _one_spelling(tfner.read(self.data / _PUBLISHED[self.name] / f"few_shot_5_{number}.words"))
        return sample(self.train, SampleOptions(shots=shots, seed=number))[0]


def read_corpus(data: Path, name: str) -> Corpus:
    """SNIPS gets the paper's 53 types: a slot for each intent that has it."""
    if name == "wikigold":
        records = tfner.read(data / name / "wikigold.conll.txt")
        return Corpus(data, name, records[:1017], records[1017:-339], records[-339:])
    read = _by_intent if name == "snips" else tfner.read
    train, dev, test = (_one_spelling(read(data / name / file)) if file else [] for file in _FILES[name])
    return Corpus(data, name, train, dev or train[:: len(train) // _DEV_SIZE][:_DEV_SIZE], test)


def _by_intent(folder: Path) -> list[tfner.Record]:
    intents = (folder / "label").read_text().split()
    return [_renamed(r, f"{intent}.{{}}".format) for r, intent in zip(tfner.read(folder), intents, strict=True)]


def _one_spelling(records: list[tfner.Record]) -> list[tfner.Record]:
    return [_renamed(record, lambda label: label.replace("creative_work", "creative-work")) for record in records]


def _renamed(record: tfner.Record, rename: Callable[[str], str]) -> tfner.Record:
    entities = tuple(dataclasses.replace(entity, label=rename(entity.label)) for entity in record.entities)
    return dataclasses.replace(record, entities=entities)
