"""Reads the public corpora that the packaged encoders learn from, and makes coarser views of them."""

import collections
import dataclasses
import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import tfner
from tfner.pretrained.type_names import spell_out
from tools.common.corpora import from_parts, read_open
from tools.encoders.generate import NATIONALITIES, Values

_OPEN = ("fewnerd_partial", "wfb1k", "sgd", "hwu_slurp", "polyai", "toolargs", "dart_wiki", "geneva_roles")
_OPEN += ("redocred_roles", "biomed", "stackoverflow", "wetlab", "recipes")
_BY_DOMAIN = ("fewnerd_partial", "sgd", "polyai", "biomed")  # Their domains differ in what they label.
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


class Part(NamedTuple):
    """The records of a source that share a label set. `wordings` has further names of their types."""

    source: str
    domain: str
    records: list[tfner.Record]
    wordings: Mapping[str, Sequence[str]] = {}


def read_public(data: Path, draws: random.Random) -> Iterator[Part]:
    values = Values(draws)
    for source, file in (("fewnerd", "fewnerd_dev.txt"), ("multiconer", "multiconer2_en.conll")):
        records = tfner.read(data / "pretrain" / file)
        if source == "fewnerd":
            records = list(map(_with_nationalities, records))
        labels = {entity.label: spell_out(entity.label) for record in records for entity in record.entities}
        fine = {old: _SPELLED.get(new, new.split()[-1] if source == "fewnerd" else new) for old, new in labels.items()}
        yield Part(source, "fine", _relabelled(records, fine))
        for number, view in enumerate(_VIEWS[source]):
            merges = [(name, tuple(starts.split(","))) for name, starts in (entry.split("=") for entry in view)]
            coarse = {old: name for old, new in labels.items() for name, starts in merges if new.startswith(starts)}
            merged = _relabelled(records, coarse)
            if source == "fewnerd":
                merged = [_with_new_names(record, values, draws) for record in merged] + _lists(merged, draws)
            yield Part("coarse", f"{source} {number}", merged)
    for source in _OPEN:
        domains = collections.defaultdict(list)
        for domain, record in read_open(data, source):
            domains[domain if source in _BY_DOMAIN else "all"].append(record)
        yield from (Part(source, domain, records) for domain, records in sorted(domains.items()))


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
