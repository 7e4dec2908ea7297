"""The benchmarks of `tools.accuracy.redaction`: what each learns from, and what it then redacts."""

import dataclasses
import random
import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

import tfner
from tools.common.corpora import from_parts

DOCUMENTS = Path(__file__).with_name("documents")
_LINES = 20
_TAB_SPLIT = {"dev": slice(0, 20), "test": slice(20, 60), "train": slice(60, 65)}


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """Three disjoint parts, and how their types relate to Presidio's.

    Attributes:
        shared: Presidio's types for each type of `dev` and `test` that it sets out to find.
        with_harmless: By its text, a record that also has the entities that the annotators chose to leave readable.
    """

    train: list[tfner.Record]
    dev: list[tfner.Record]
    test: list[tfner.Record]
    shared: Mapping[str, tuple[str, ...]]
    with_harmless: Mapping[str, tfner.Record] = dataclasses.field(default_factory=dict)


def judgments(data: Path) -> Benchmark:
    """Learns the spans to mask from five court judgments. For scoring, each span gets its semantic type.

    The parts are drawn at random from all the judgments, so they are not the benchmark's official splits.
    """
    masks, typed = (tfner.read(data / "open" / f"{name}.jsonl.gz") for name in ("tab144_mask", "tab144"))
    by_text = {record.text: record for record in typed}

    def with_semantic_types(record: tfner.Record) -> tfner.Record:
        to_mask = {(entity.start, entity.end) for entity in record.entities}
        entities = tuple(e for e in by_text[record.text].entities if (e.start, e.end) in to_mask)
        if len(entities) != len(to_mask):
            raise tfner.UserError(f"{record.where}: a span to mask has no type in tab144.")
        return tfner.Record(record.text, entities)

    shuffled = _shuffled_once_each(masks)
    dev, test = (list(map(with_semantic_types, shuffled[_TAB_SPLIT[split]])) for split in ("dev", "test"))
    shared = {
        "person": ("PERSON",),
        "location": ("LOCATION",),
        "organization": ("ORGANIZATION",),
        "date or time": ("DATE_TIME",),
    }
    return Benchmark(shuffled[_TAB_SPLIT["train"]], dev, test, shared, by_text)


def template(record: tfner.Record) -> str:
    """Returns the lower-cased letters outside the entities, which the records made from one template have in common."""
    outside = (c for at, c in enumerate(record.text) if not any(e.start <= at < e.end for e in record.entities))
    return "".join(filter(str.isalpha, outside)).lower()


def templated_lines(data: Path) -> Benchmark:
    """Learns from twenty of Presidio's own synthetic records, which show every type. No two parts share a template."""
    records = _shuffled_once_each(tfner.read(data / "open" / "presidio.jsonl.gz"))
    examples = {template(record): record for record in records}
    frequency = Counter(entity.label for record in examples.values() for entity in record.entities)
    train: dict[str, tfner.Record] = {}
    while len(train) < _LINES:  # Each line shows the type with the fewest examples so far, and of those the commonest.
        shown = Counter(entity.label for record in train.values() for entity in record.entities)
        offers = ((e.label, key) for key, record in examples.items() if key not in train for e in record.entities)
        _, key = min(offers, key=lambda offer: (shown[offer[0]], -frequency[offer[0]]))
        train[key] = examples[key]
    others = [key for key in examples if key not in train]
    dev_keys = set(others[::3])
    dev, test = ([r for r in records if template(r) in keys] for keys in (dev_keys, set(others) - dev_keys))
    shared = {
        "person": ("PERSON",),
        "gpe": ("LOCATION",),
        "organization": ("ORGANIZATION",),
        "nrp": ("NRP",),
        "date time": ("DATE_TIME",),
        "credit card": ("CREDIT_CARD",),
        "iban code": ("IBAN_CODE",),
        "phone number": ("PHONE_NUMBER",),
        "email address": ("EMAIL_ADDRESS",),
        "domain name": ("URL",),
        "ip address": ("IP_ADDRESS",),
        "us ssn": ("US_SSN",),
        "us driver license": ("US_DRIVER_LICENSE",),
    }
    return Benchmark(list(train.values()), dev, test, shared)


def read_marked(path: Path) -> list[tfner.Record]:
    """Reads documents that each follow a line `=== NAME`, and mark their entities as «PER Mira Holt»."""
    _, *named = re.split(r"(?m)^=== (.+)\n", path.read_text(encoding="utf-8"))
    records = []
    for name, marked in zip(named[::2], named[1::2], strict=True):
        first, *rest = re.split(r"«([A-Z_]+) ([^«»]+)»", marked.rstrip("\n"))
        parts = [(first, None)]
        for label, words, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            parts += [(words, label), (after, None)]
        records.append(dataclasses.replace(from_parts(parts), id=name))
        if {"«", "»"} & set(records[-1].text):
            raise tfner.UserError(f"{path}: the document {name} has a broken mark.")
    return records


def invented_documents(_: Path) -> Benchmark:
    """Learns from twenty typed lines, and redacts model-labelled tickets, contracts, logs and chats."""
    shared = {
        "PER": ("PERSON",),
        "LOC": ("LOCATION",),
        "ORG": ("ORGANIZATION",),
        "DATE_OF_BIRTH": ("DATE_TIME",),
        "EMAIL": ("EMAIL_ADDRESS",),
        "PHONE": ("PHONE_NUMBER",),
        "URL": ("URL",),
        "IP": ("IP_ADDRESS",),
        "PAYMENT": ("CREDIT_CARD", "IBAN_CODE"),
    }
    dev, test = (read_marked(DOCUMENTS / f"{split}.txt") for split in ("dev", "test"))
    return Benchmark(tfner.read(DOCUMENTS / "train.txt"), dev, test, shared)


def _shuffled_once_each(records: list[tfner.Record]) -> list[tfner.Record]:
    distinct = list({record.text: record for record in records}.values())
    return random.Random(0).sample(distinct, len(distinct))


BENCHMARKS: dict[str, Callable[[Path], Benchmark]] = {
    "tab144_mask": judgments,
    "presidio": templated_lines,
    "documents": invented_documents,
}
