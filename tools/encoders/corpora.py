"""The corpora that the packaged encoders learn from: public sets, model-labelled sets, and generated sentences."""

import collections
import dataclasses
import itertools
import json
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tfner
from tfner.corpus.alignment import SpanAccount, word_spans
from tfner.corpus.words import WORD_PATTERN, split_words
from tfner.pretrained.type_names import spell_out
from tfner.training.examples import Example, Examples
from tfner.training.names.label_sets import BROADER, LabelSet
from tools.common.corpora import NAMES, from_parts, read_corpus, read_set
from tools.common.wikipedia import read_wikipedia
from tools.encoders.generate import TEXTS, Values, generate, read_sections
from tools.encoders.public import Part, read_public

# Each source's share of its group's tasks. A source with several label sets divides it among them. The encoders that
# training starts from have learned from the familiar sources, and not from the new ones.
FAMILIAR = {"fewnerd": 9, "fewnerd_partial": 7, "multiconer": 7, "wfb1k": 1.5, "sgd": 7, "hwu_slurp": 6, "polyai": 2}
FAMILIAR |= {"toolargs": 6, "dart_wiki": 1, "geneva_roles": 2.5, "redocred_roles": 2, "biomed": 4, "stackoverflow": 2}
FAMILIAR |= {"wetlab": 2.5, "recipes": 1.5, "coarse": 18, "personal": 7, "fields": 10, "languages": 16, "mentions": 3}
NEW = {"wikipedia": 42, "business": 10, "forms": 10, "specialist": 12, "identifiers": 6, "medmentions": 5}
NEW |= {"notes": 6, "spans": 9}
_INVENTED = {"business": "business", "forms": "forms", "specialist": "specialist", "identifiers": "personal"}  # Files.
_GENERATED = {"personal": 1500, "fields": 600, "languages": 600, "spans": 1000}  # Sentences for each label set.
_MAX_RECORDS = 7000  # Of one label set.
_MEASURING = ("redocred_docs", "tab144", "presidio", "uner_pud", "mobie_de", "multiconer2_hi")


class Corpus(NamedTuple):
    """Examples that share a label set."""

    source: str
    share: float
    examples: list[Example]
    labels: LabelSet


def letters(text: str) -> str:
    """Returns a text's letters and digits in lower case, which no tokeniser changes."""
    return re.sub(r"[\W_]", "", text.casefold())


def read_corpora(data: Path) -> list[Corpus]:
    """Returns all corpora, without any sentence that a benchmark or a measuring set has."""
    draws = random.Random(0)
    passages, held_out = read_wikipedia(data)
    measured = _measured_texts(data, held_out)
    parts = [*read_public(data, draws), *_generated(draws)]
    parts += [_mentions(parts, draws), Part("wikipedia", "all", passages), *_named(data, draws)]
    totals: dict[str, float] = collections.defaultdict(float)
    for part in parts:
        totals[part.source] += len(part.records) ** 0.5
    lines = (line.split(" | ") for line in (TEXTS / "wordings.txt").read_text().splitlines() if line[0] != "#")
    common = {name: others for name, *others in lines}
    corpora = []
    shared = collections.Counter[str]()
    for part in parts:
        records = draws.sample(part.records, min(len(part.records), _MAX_RECORDS))
        kept = [record for record in records if letters(record.text) not in measured]
        shared[part.source] += len(records) - len(kept)
        if part.source in _INVENTED:  # Their layout matters, so they are read as tagging reads them.
            examples = Examples(kept, WORD_PATTERN).as_tokenised
        else:
            examples = [example for record in kept if (example := _example(record, draws))]
        if any(example.spans for example in examples):
            share = (FAMILIAR | NEW)[part.source] * len(part.records) ** 0.5 / totals[part.source]
            corpora.append(Corpus(part.source, share, examples, _label_set(part, examples, common)))
    print("Sentences left out, as a measured set has them:", dict(+shared))
    return corpora


def _label_set(part: Part, examples: Sequence[Example], common: dict[str, list[str]]) -> LabelSet:
    """`common` has the wordings of types for any corpus, or under `SOURCE/type` for one."""

    def wordings_of(name: str) -> list[str]:
        found = [name, *part.wordings.get(name, ())]
        if part.source != "mentions" and (part.source not in NEW or not part.wordings):
            found += common.get(f"{part.source}/{name}", common.get(name, ()))
        if part.source == "sgd":  # As in "intent.slot".
            found.append(f"{part.domain.partition('_')[0]} {name}")
        return list(dict.fromkeys(map(spell_out, found)))

    counts = collections.Counter(span.label for example in examples for span in example.spans)
    return LabelSet(counts, {label: label.split(BROADER) for label in counts}, wordings_of, examples)


def _named(data: Path, draws: random.Random) -> Iterator[Part]:
    folder = data / "named"
    wordings = json.loads((folder / "wordings.json").read_bytes())
    yield Part("medmentions", "all", [record for _, record in read_set(folder, "medmentions")])
    for source, file in _INVENTED.items():
        domains = collections.defaultdict(list)
        for value, record in read_set(folder, file):
            domains[value["domain"]].append(record)
        for domain, records in sorted(domains.items()):
            yield Part(source, domain, records, wordings.get(domain, {}))
            if source == "specialist":
                notes = [_as_note(record, draws) for record in 3 * records if record.entities]
                yield Part("notes", domain, notes, wordings.get(domain, {}))


def _as_note(record: tfner.Record, draws: random.Random) -> tfner.Record:
    """Keeps only a text's mentions, as in a note or a heading. No sentence then shows where one ends."""
    write = draws.choice((str, str.title))
    parts = []
    for entity in draws.sample(record.entities, len(record.entities)):
        text = write(entity.text) if entity.text.islower() else entity.text
        parts += [(text, entity.label), (draws.choice((" ", " ", ", ", " - ")), None)]
    return from_parts(parts[:-1])


def _generated(draws: random.Random) -> Iterator[Part]:
    latin = Values(draws)
    for source, count in _GENERATED.items():
        for section in read_sections(TEXTS / f"{source}.txt"):
            values = Values(draws, [section.name]) if source == "languages" else latin
            for number, labels in enumerate(section.label_sets or [{}]):
                records = list(itertools.islice(generate(section, labels, values, draws), count))
                yield Part(source, f"{section.name} {number}", records, section.wordings)


def _mentions(parts: Sequence[Part], draws: random.Random) -> Part:
    """Makes each mention a type of its own name. These many names tie the words' states to what the names mean."""
    records = []
    for source, _, found, _ in parts:
        if source not in ("coarse", "personal", "languages", "geneva_roles", "spans"):
            for record in draws.sample(found, min(len(found), 15 if source in ("sgd", "fields") else 100)):
                wordy = (e for e in record.entities if e.text.replace(" ", "").isalpha() and 2 < len(e.text) < 30)
                if entities := tuple(dataclasses.replace(entity, label=entity.text.lower()) for entity in wordy):
                    records.append(dataclasses.replace(record, entities=entities))
    return Part("mentions", "all", records)


def _measured_texts(data: Path, held_out: Sequence[tfner.Record]) -> set[str]:
    """Returns the letters of every text that is measured on, and of each sentence in those that are documents."""
    benchmarks = (read_corpus(data, name) for name in NAMES)
    texts = [record.text for corpus in benchmarks for record in (*corpus.train, *corpus.dev, *corpus.test)]
    sets = [read_set(data / "open", name) for name in _MEASURING]
    sets += [read_set(file.parent, file.name.partition(".")[0]) for file in (data / "unseen").glob("*.jsonl.gz")]
    for record in (*held_out, *(record for _, record in itertools.chain.from_iterable(sets))):
        texts += [record.text, *re.split(r"(?<=[.!?])\s+|\n", record.text)]
    return set(map(letters, texts))


def _example(record: tfner.Record, draws: random.Random) -> Example | None:
    """Splits a record as raw text or, half of the time if it is tokenised, at its spaces. A line break is a comma."""
    text = record.text.rstrip().replace("\n", ",")
    account = SpanAccount()
    is_tokenised = record.tokens is not None or text.endswith(" .")
    offsets = split_words(text, r"\S+") if is_tokenised and draws.random() < 0.5 else split_words(text)
    spans = word_spans(record, offsets, account)
    return Example([text[start:end] for start, end in offsets], spans) if offsets and not account.rejected else None
