"""Reads the model-labelled passages of Wikipedia, whose mentions each have a specific and a broader name."""

import collections
import dataclasses
import random
from pathlib import Path

import tfner
from tfner.training.names.label_sets import BROADER, broaden, with_broader
from tools.common.corpora import read_set

BROADER_FILE = Path(__file__).with_name("broader_names.txt")
_HELD_OUT = 500
_NEVER_MISCELLANEOUS = {"person", "organization", "location", "date", "time", "time period", "quantity", "number"}
_NEVER_MISCELLANEOUS |= {"title", "job title", "occupation", "role"}


def read_wikipedia(data: Path) -> tuple[list[tfner.Record], list[tfner.Record]]:
    """Returns the passages to learn from, and those that are held out. A label has all of its mention's names."""
    lines = (line.split(" = ") for line in BROADER_FILE.read_text().splitlines() if line[0] != "#")
    above = {name: broader for broader, names in lines for name in names.split("; ")}

    def with_listed_name(entity: tfner.Entity) -> str:
        names = ["organization" if name == "organisation" else name for name in with_broader(entity).split(BROADER)]
        broader = above.get(names[-1]) or above.get(f"*{names[-1].split()[-1]}")
        return BROADER.join(dict.fromkeys([*names, broader or names[-1]]))

    records = [record for _, record in read_set(data / "named", "wikipedia")]
    chains = broaden(collections.Counter(with_listed_name(e) for record in records for e in record.entities))

    def with_all_names(entity: tfner.Entity) -> tfner.Entity:
        chain = chains[with_listed_name(entity)]
        is_miscellaneous = entity.text[0].isupper() and entity.start > 0 and _NEVER_MISCELLANEOUS.isdisjoint(chain)
        return dataclasses.replace(entity, label=BROADER.join(chain + ["miscellaneous"] * is_miscellaneous))

    records = [tfner.Record(record.text, tuple(map(with_all_names, record.entities))) for record in records]
    random.Random(0).shuffle(records)
    return records[_HELD_OUT:], records[:_HELD_OUT]
