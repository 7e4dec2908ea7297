"""Reads the benchmark corpora, in the splits of Huang et al., from the folder that `tools.data.download` fills."""

import dataclasses
import gzip
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tfner
from tfner.corpus.alignment import clean_spans
from tfner.corpus.splits import SampleOptions, sample
from tfner.formats.offsets.jsonl import to_json

NAMES = ("conll2003", "wnut17", "wikigold", "mit_movie", "mit_restaurant", "snips", "atis")
LANGUAGES = tuple(f"uner_pud:{name}" for name in ("English", "German", "Portuguese", "Russian", "Swedish", "Chinese"))
LANGUAGES += ("mobie_de", "multiconer2_hi")
_SPLITS = ("train", "dev", "test")
_FILES = {  # The names of the splits, where they are not the usual ones.
    "wnut17": ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"),
    "mit_movie": ("trivia10k13train.bio", None, "trivia10k13test.bio"),
    "mit_restaurant": ("restauranttrain.bio", None, "restauranttest.bio"),
    "snips": ("train", "valid", "test"),
    "atis": ("train", "valid", "test"),
}
_PUBLISHED = {"wnut17": "wnut17/huang2021"}  # The folder of the paper's support sets, if not the corpus's.
_DEV_SIZE = 1000
Part = tuple[str, str | None]  # A stretch of text, and its type if it is an entity.


@dataclasses.dataclass(frozen=True)
class Corpus:
    """The splits of a corpus. If it has no dev set, `dev` is a sample of `train`."""

    data: Path
    name: str
    train: list[tfner.Record]
    dev: list[tfner.Record]
    test: list[tfner.Record]

    @property
    def sets(self) -> int:
        """The number of support sets that a mean is taken over."""
        return 5 if self.name.startswith(("snips", "atis")) else 10

    def support(self, number: int, shots: int = 5) -> list[tfner.Record]:
        """Returns the paper's support set if it is published, and otherwise the one that `tfner sample` draws."""
        published = self.data / _PUBLISHED.get(self.name, self.name) / f"few_shot_5_{number}.words"
        if shots == 5 and published.exists():
            return _with_uniform_labels(tfner.read(published))
        chosen, _ = sample(self.train, SampleOptions(shots=shots, seed=number))
        return chosen


def read_corpus(data: Path, name: str, *, by_intent: bool = True) -> Corpus:
    """Reads a corpus. With `by_intent`, SNIPS has the 53 types of Huang et al.: one for each intent and slot."""
    if name in LANGUAGES:
        return _read_other_language(data, name)
    if name == "wikigold":
        records = tfner.read(data / name / "wikigold.conll.txt")
        return Corpus(data, name, records[:1017], records[1017:-339], records[-339:])
    if name == "snips_original":  # As its authors released it, and as Huang et al. used it: with capitals.
        train, test = (_read_snips_original(data / name, files) for files in ("train_*_full.json", "validate_*.json"))
        return Corpus(data, name, train, _dev_sample(train), test)
    read = _read_by_intent if name == "snips" and by_intent else tfner.read
    files = _FILES.get(name, _SPLITS)
    train, dev, test = (_with_uniform_labels(read(_find(data / name, file))) if file else [] for file in files)
    return Corpus(data, name, train, dev or _dev_sample(train), test)


def read_open(data: Path, name: str) -> Iterator[tuple[str, tfner.Record]]:
    """Yields the records of a set in the folder `open`, each with its domain."""
    return ((value.get("domain", ""), record) for value, record in read_set(data / "open", name))


def read_set(folder: Path, name: str) -> Iterator[tuple[dict[str, Any], tfner.Record]]:
    """Yields each line's object and its record."""
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        for value in map(json.loads, file):
            text = value["text"]
            entities = (
                tfner.Entity(e["start"], e["end"], text[e["start"] : e["end"]], e["label"], broader=e.get("broader"))
                for e in value["entities"]
            )
            yield value, tfner.Record(text, tuple(sorted(entities)))


def _read_other_language(data: Path, name: str) -> Corpus:
    """Reads one of `LANGUAGES`. A language of `uner_pud` has 1,000 sentences, which are cut as WikiGold is."""
    source, _, language = name.partition(":")
    found = list(read_open(data, source))
    if language:
        records = [record for domain, record in found if domain == language]
        return Corpus(data, name, records[:600], records[600:700], records[700:])
    train, dev, test = ([record for domain, record in found if domain == split] for split in _SPLITS)
    return Corpus(data, name, train, dev if test else _dev_sample(train), test or dev)


def _dev_sample(train: list[tfner.Record]) -> list[tfner.Record]:
    return train[:: len(train) // _DEV_SIZE][:_DEV_SIZE]


def glove(data: Path) -> list[Path]:
    """Returns the files of GloVe 6B in 100 and 50 dimensions."""
    return [_find(data / "vectors", f"glove.6B.{size}d") for size in (100, 50)]


def _find(folder: Path, name: str) -> Path:
    """Finds a file or folder, with any suffix. Of a pair of parallel files, it returns the one with the words."""
    found = sorted([*folder.glob(name), *folder.glob(f"{name}.*")], key=lambda path: (path.suffix != ".words", path))
    if not found:
        raise tfner.UserError(f"{folder} has no {name}. Run `python -m tools.data.download` for it.")
    return found[0]


def _read_by_intent(folder: Path) -> list[tfner.Record]:
    intents = (folder / "label").read_text().split()
    return [_renamed(r, f"{intent}.{{}}".format) for r, intent in zip(tfner.read(folder), intents, strict=True)]


def _read_snips_original(folder: Path, files: str) -> list[tfner.Record]:
    records = []
    for path in sorted(folder.glob(f"*/{files}")):
        ((intent, queries),) = json.loads(path.read_text(encoding="utf-8", errors="replace")).items()
        for query in queries:
            parts = []
            for part in query["data"]:
                label = f"{intent}.{part['entity']}" if "entity" in part else None
                parts.append((part["text"], label))
            records.append(from_parts(parts))
    return clean_spans(records, folder)


def _with_uniform_labels(records: list[tfner.Record]) -> list[tfner.Record]:
    """Gives WNUT-17's creative-work one spelling, as its published support sets have another."""
    return [_renamed(record, lambda label: label.replace("creative_work", "creative-work")) for record in records]


def _renamed(record: tfner.Record, rename: Callable[[str], str]) -> tfner.Record:
    entities = tuple(dataclasses.replace(entity, label=rename(entity.label)) for entity in record.entities)
    return dataclasses.replace(record, entities=entities)


def from_parts(parts: Iterable[Part]) -> tfner.Record:
    text = ""
    entities = []
    for words, label in parts:
        if label:
            entities.append(tfner.Entity(len(text), len(text) + len(words), words, label))
        text += words
    return tfner.Record(text, tuple(entities))


def first_words(records: Sequence[tfner.Record], words: int | None) -> list[tfner.Record]:
    """Returns the fewest first records that have so many words, or all of them."""
    before = itertools.accumulate((len(record.text.split()) for record in records), initial=0)
    return [record for record, done in zip(records, before, strict=False) if words is None or done < words]


def write_jsonl(records: Iterable[tfner.Record], path: Path) -> Path:
    path.write_text("".join(f"{to_json(record)}\n" for record in records), encoding="utf-8")
    return path
