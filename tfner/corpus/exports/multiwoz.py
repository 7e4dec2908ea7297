"""MultiWOZ 2.2 and Schema-Guided Dialogue: a record for each turn, with the slots that have a span."""

from collections.abc import Iterator
from typing import Any

from tfner.corpus.exports.drafts import Draft, Mark, shaped_as
from tfner.corpus.objects import Objects


def fits(value: dict[str, Any]) -> bool:
    return isinstance(value.get("turns"), list) and "text" not in value


def read(objects: Objects) -> Iterator[Draft]:
    for where, dialogue in objects:
        with shaped_as("MultiWOZ 2.2", where):
            for index, turn in enumerate(() if "service_name" in dialogue else dialogue["turns"]):  # As in schema.json.
                text, name = turn["utterance"], f"{dialogue.get('dialogue_id', '')}/{turn.get('turn_id', index)}"
                slots = [slot for frame in turn["frames"] for slot in frame.get("slots", ()) if "start" in slot]
                marks = dict.fromkeys(_mark(slot, text) for slot in slots)  # Two frames may share a slot.
                yield Draft(text, list(marks), f"{where} (turn {index})", name)


def _mark(slot: dict[str, Any], text: str) -> Mark:
    """A value may differ from its span in case."""
    start, end, value = slot["start"], slot["exclusive_end"], slot.get("value")
    is_checked = isinstance(value, str) and value.casefold().split() != text[int(start) : int(end)].casefold().split()
    return Mark(start, end, slot["slot"], value if is_checked else None)
