"""The corpora that the packaged encoders learn from: public sets, coarser views of them, and generated sentences."""

import collections
import dataclasses
import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tfner
from tfner.corpus.alignment import SpanAccount, word_spans
from tfner.corpus.words import split_words
from tfner.pretrained.type_names import spell_out
from tfner.training.examples import Example
from tools.common.corpora import NAMES, from_parts, read_corpus, read_open
from tools.encoders.generate import NATIONALITIES, TEXTS, Values, generate, read_sections

# Each set's share of the batches. A set with several label sets divides it among them.
_SHARES = {"fewnerd": 10, "fewnerd_partial": 11, "multiconer": 6, "wfb1k": 2.5, "sgd": 7, "hwu_slurp": 5, "polyai": 1.5}
_SHARES |= {"toolargs": 7, "dart_wiki": 1, "geneva_roles": 2.5, "redocred_roles": 2, "biomed": 6, "stackoverflow": 2.5}
_SHARES |= {"wetlab": 1.5, "recipes": 1, "coarse": 13, "personal": 9, "fields": 9, "languages": 12, "mentions": 10}
_BY_DOMAIN = ("fewnerd_partial", "sgd", "polyai", "biomed")  # Their domains differ in what they label.
_GENERATED = {"personal": 5000, "fields": 1000, "languages": 1500}  # Sentences for each label set.
_MEASURING = ("redocred_docs", "tab144", "presidio", "uner_pud", "mobie_de", "multiconer2_hi")
_SPELLED = {  # The labels of Few-NERD and MultiCoNER that are not plain words.
    "art broadcastprogram": "broadcast program",
    "art writtenart": "written work",
    "art other": "other work of art",
    "building other": "other building",
    "building sportsfacility": "sports facility",
    "event other": "other event",
    "event attack battle war militaryconflict": "military conflict",
    "event sportsevent": "sports event",
    "location gpe": "country, city or state",
    "location bodiesofwater": "body of water",
    "location other": "other location",
    "location road railway highway transit": "road or railway",
    "organization education": "educational institution",
    "organization government governmentagency": "government agency",
    "organization media newspaper": "media or newspaper",
    "organization other": "other organization",
    "organization politicalparty": "political party",
    "organization religion": "religious organization",
    "organization showorganization": "show organization",
    "organization sportsleague": "sports league",
    "organization sportsteam": "sports team",
    "other astronomything": "astronomical object",
    "other biologything": "biological term",
    "other chemicalthing": "chemical",
    "other educationaldegree": "educational degree",
    "other livingthing": "living thing",
    "other medical": "medical term",
    "person artist author": "artist or author",
    "person other": "other person",
    "product other": "other product",
    "medication vaccine": "medication or vaccine",
    "musical grp": "musical group",
    "org": "organization",
    "other loc": "other location",
    "other per": "other person",
    "other prod": "other product",
    "private corp": "private company",
    "public corp": "public company",
    "sports grp": "sports group",
}
# Coarser label sets. Each merges the fine types whose spelled-out names start in one of these ways.
_PERSON = "person=person,artist,athlete,cleric,other per,politician,scientist,sports manager"
_PLACES = "location,human settlement,other loc"
_BUILDINGS = "building,facility,station"
_COMPANIES = "organization company,organization media,aerospace,car manufacturer,private corp,public corp"
_ORGANIZATION = f"organization=org,musical grp,sports grp,{_COMPANIES}"
_WORK = "creative work=art ,musical work,visual work,written work"
_PRODUCT = "product=product,clothing,drink,food,other prod,software,vehicle"
_OTHERS = "art ,event,nationality,other award,other language,other law,product airplane,product car,product game"
_VIEWS = {
    "fewnerd": (
        (_PERSON, _ORGANIZATION, f"location={_PLACES},{_BUILDINGS}", f"miscellaneous={_OTHERS},product s,product o"),
        (_PERSON, _ORGANIZATION, f"location={_PLACES},{_BUILDINGS}", _WORK, _PRODUCT, "event=event"),
        (
            _PERSON,
            "country, city or state=location gpe",
            f"facility={_BUILDINGS},location road",
            _ORGANIZATION,
            _WORK,
            "nationality=nationality",
            "event=event",
            "law=other law",
            "language=other language",
            _PRODUCT,
        ),
    ),
    "multiconer": (
        (
            _PERSON,
            f"company={_COMPANIES}",
            "group=org,musical grp,sports grp",
            f"location={_PLACES},{_BUILDINGS}",
            _WORK,
            _PRODUCT,
        ),
    ),
}


class Corpus(NamedTuple):
    """Examples that share a label set. `wordings` has every name of each type."""

    name: str
    share: float
    examples: list[Example]
    wordings: dict[str, list[str]]


def letters(text: str) -> str:
    """Returns a text's letters and digits in lower case, which no tokeniser changes."""
    return re.sub(r"[\W_]", "", text.casefold())


def read_corpora(data: Path) -> list[Corpus]:
    """Returns all corpora, without any sentence that a benchmark or a measuring set has."""
    measured = _measured_texts(data)
    draws = random.Random(0)
    lines = (line.split(" | ") for line in (TEXTS / "wordings.txt").read_text().splitlines() if line[0] != "#")
    common = {name: others for name, *others in lines}
    parts = [*_public(data, draws), *_generated(draws)]
    parts.append(_mentions(parts, draws))
    totals: dict[str, float] = collections.defaultdict(float)
    for source, _, records, _ in parts:
        totals[source] += len(records) ** 0.5
    corpora = []
    shared = collections.Counter[str]()
    for source, domain, records, own in parts:
        kept = [record for record in records if letters(record.text) not in measured]
        shared[source] += len(records) - len(kept)
        examples = [example for record in kept if (example := _example(record, draws))]
        wordings = {}
        for label in sorted({span.label for example in examples for span in example.spans}):
            names = [label, *own.get(label, ())]
            if source != "mentions":
                names += common.get(f"{source}/{label}", common.get(label, ()))
            if source == "sgd":  # As in "intent.slot".
                names.append(f"{domain.partition('_')[0]} {label}")
            wordings[label] = list(dict.fromkeys(map(spell_out, names)))
        share = _SHARES[source] * len(records) ** 0.5 / totals[source]
        corpora.append(Corpus(f"{source}/{domain}", share, examples, wordings))
    print("Sentences left out, as a measured set has them:", dict(+shared))
    return corpora


_Part = tuple[str, str, list[tfner.Record], dict[str, list[str]]]  # The set, the label set, records, and wordings.


def _public(data: Path, draws: random.Random) -> Iterator[_Part]:
    values = Values(draws)
    for source, file in (("fewnerd", "fewnerd_dev.txt"), ("multiconer", "multiconer2_en.conll")):
        records = tfner.read(data / "pretrain" / file)
        if source == "fewnerd":
            records = list(map(_with_nationalities, records))
        labels = {entity.label: spell_out(entity.label) for record in records for entity in record.entities}
        fine = {old: _SPELLED.get(new, new.split()[-1] if source == "fewnerd" else new) for old, new in labels.items()}
        yield source, "fine", _relabelled(records, fine), {}
        for number, view in enumerate(_VIEWS[source]):
            merges = [(name, tuple(starts.split(","))) for name, starts in (entry.split("=") for entry in view)]
            coarse = {old: name for old, new in labels.items() for name, starts in merges if new.startswith(starts)}
            merged = _relabelled(records, coarse)
            if source == "fewnerd":
                merged = [_with_new_names(record, values, draws) for record in merged] + _lists(merged, draws)
            yield "coarse", f"{source} {number}", merged, {}
    for source in (name for name in _SHARES if (data / "open" / f"{name}.jsonl.gz").exists()):
        domains = collections.defaultdict(list)
        for domain, record in read_open(data, source):
            domains[domain if source in _BY_DOMAIN else "all"].append(record)
        yield from ((source, domain, records, {}) for domain, records in sorted(domains.items()))


def _generated(draws: random.Random) -> Iterator[_Part]:
    latin = Values(draws)
    for source, count in _GENERATED.items():
        for section in read_sections(TEXTS / f"{source}.txt"):
            values = Values(draws, [section.name]) if source == "languages" else latin
            for number, labels in enumerate(section.label_sets or [{}]):
                records = list(itertools.islice(generate(section, labels, values, draws), count))
                yield source, f"{section.name} {number}", records, section.wordings


def _mentions(parts: Sequence[_Part], draws: random.Random) -> _Part:
    """Makes each mention a type of its own name. These many names tie the words' states to what the names mean."""
    records = []
    for source, _, found, _ in parts:
        if source not in ("coarse", "personal", "languages", "geneva_roles"):
            for record in draws.sample(found, min(len(found), 150 if source in ("sgd", "fields") else 1200)):
                wordy = (e for e in record.entities if e.text.replace(" ", "").isalpha() and 2 < len(e.text) < 30)
                if entities := tuple(dataclasses.replace(entity, label=entity.text.lower()) for entity in wordy):
                    records.append(dataclasses.replace(record, entities=entities))
    return "mentions", "all", records, {}


def _measured_texts(data: Path) -> set[str]:
    """Returns the letters of every text that is measured on, and of each sentence in those that are documents."""
    benchmarks = (read_corpus(data, name) for name in NAMES)
    texts = [record.text for corpus in benchmarks for record in (*corpus.train, *corpus.dev, *corpus.test)]
    for _, record in itertools.chain.from_iterable(read_open(data, name) for name in _MEASURING):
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


def _relabelled(records: Iterable[tfner.Record], labels: dict[str, str]) -> list[tfner.Record]:
    """Renames the types, and drops those that `labels` lacks."""
    results = []
    for record in records:
        entities = (tfner.Entity(e.start, e.end, e.text, labels[e.label]) for e in record.entities if e.label in labels)
        results.append(dataclasses.replace(record, entities=tuple(entities)))
    return results


_NATIONALITY = re.compile(rf"(?<!\S)(?:(?:South|North|East|West|Latin) )?(?:{'|'.join(NATIONALITIES)})s?(?!\S)")


def _with_nationalities(record: tfner.Record) -> tfner.Record:
    """Labels words such as "Danish", which Few-NERD either leaves out or calls a place."""
    entities = list(record.entities)
    for match in _NATIONALITY.finditer(record.text):
        others = [e for e in entities if not (e.label.startswith("location") and (e.start, e.end) == match.span())]
        if not any(entity.start < match.end() and match.start() < entity.end for entity in others):
            entities = sorted([*others, tfner.Entity(*match.span(), match[0], "nationality")])
    return dataclasses.replace(record, entities=tuple(entities))


def _with_new_names(record: tfner.Record, values: Values, draws: random.Random) -> tfner.Record:
    """Replaces some people's names by ones from other countries, which only their context can give away."""
    parts = []
    done = 0
    for entity in record.entities:
        is_new = entity.label == "person" and draws.random() < 0.25
        name = values.draw("name" if " " in entity.text else "last_name") if is_new else entity.text
        parts += [(record.text[done : entity.start], ""), (name, entity.label)]
        done = entity.end
    return from_parts([*parts, (record.text[done:], "")])


def _lists(records: Sequence[tfner.Record], draws: random.Random) -> list[tfner.Record]:
    """Makes lone names, lists and the rows of tables from the records' names."""
    names = collections.defaultdict(list)
    for entity in (entity for record in records for entity in record.entities if entity.text[0].isupper()):
        names[entity.label].append(entity.text)
    rows = []
    for _ in range(len(records) // 8):
        columns = draws.choices(
            sorted(names), [len(names[label]) for label in sorted(names)], k=draws.choice((1, 1, 2))
        )
        before, gap = draws.choice((("", " , "), ("", " , "), ("- ", " , "), ("* ", " , "), ("", " ; "), ("", " # , ")))
        parts = []
        for label in columns * draws.choice((1, 2, 3, 5)):
            parts += [
                (before, ""),
                (draws.choice(names[label]), label),
                (gap.replace("#", str(draws.randrange(99))), ""),
            ]
        rows.append(from_parts(parts[:-1]))
    return rows
