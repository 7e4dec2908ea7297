"""MultiWOZ 2.2 and Schema-Guided Dialogue: a record for each turn, with the slots that have a span.

Most of MultiWOZ's system turns have no frames, whatever they mention. Their spans are in `dialog_acts.json`.
"""

from pathlib import Path
from typing import Any

from tfner.core.files import NotTextError
from tfner.core.messages import counted, log
from tfner.corpus import problems
from tfner.corpus.records import Record
from tfner.formats.bad_records import expecting
from tfner.formats.base import Source
from tfner.formats.containers.json_files import objects_at
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records

ACTS = "dialog_acts.json"
# Frames give spans to the slots that are both non-categorical and tracked in the dialogue state. Dialogue acts give
# them to more, such as phone numbers, which would then be entities in some turns and not in others.
_TYPES = {
    *("attraction-name", "hospital-department", "hotel-name"),
    *("bus-departure", "bus-destination", "bus-leaveat"),
    *("restaurant-booktime", "restaurant-food", "restaurant-name"),
    *("taxi-arriveby", "taxi-departure", "taxi-destination", "taxi-leaveat"),
    *("train-arriveby", "train-leaveat"),
}
_NO_VALUES = ("?", "none", "dontcare")
_Frameless = tuple[Annotation, str, str, list[str]]  # A turn without frames, its two ids, and its dialogue's services.


def detect(value: dict[str, Any]) -> bool:
    return (isinstance(value.get("turns"), list) and "text" not in value) or _is_schema(value) or _is_acts(value)


def read(source: Source) -> list[Record]:
    """Reads every turn. One without frames is unlabelled, unless its dialogue acts give its spans."""
    annotations: list[Annotation] = []
    frameless: list[_Frameless] = []
    acts = None
    for where, value in source.objects():
        if _is_acts(value):
            acts = where, value
        elif not _is_schema(value):
            with expecting("MultiWOZ 2.2", where):
                for index, turn in enumerate(value["turns"]):
                    ids = str(value.get("dialogue_id", "")), str(turn.get("turn_id", index))
                    place = f"{where} (turn {index})"
                    annotations.append(Annotation(turn["utterance"], _frame_spans(turn), place, "/".join(ids)))
                    if not turn["frames"]:
                        frameless.append((annotations[-1], *ids, list(map(str, value.get("services", ())))))
    if not annotations:
        raise NotTextError(f"{source.path} holds no dialogue. Name a split's folder, such as train, or a file in it.")
    if frameless:
        nearby = (found for file in acts_files(source.path) for found in objects_at(file, source.options.encoding))
        _label_from_acts(frameless, acts or next(nearby, None))
    return to_records(annotations, source)


def _is_schema(value: dict[str, Any]) -> bool:
    return {"service_name", "slots"} <= value.keys() and "text" not in value


def _is_acts(value: dict[str, Any]) -> bool:
    """Returns whether this is the object of dialogue acts, which maps dialogue ids to turn ids to acts."""
    dialogue = next(iter(value.values()), None)
    turn = next(iter(dialogue.values()), None) if isinstance(dialogue, dict) else None
    return isinstance(turn, dict) and "span_info" in turn and "text" not in value


def acts_files(path: Path) -> list[Path]:
    """Returns the files of dialogue acts near `path`. As published, one is beside `train`, `dev` and `test`."""
    folder = path if path.is_dir() else path.parent
    files = (place / name for place in (folder, folder.resolve().parent) for name in (ACTS, f"{ACTS}.gz"))
    return [file for file in files if file.is_file()]


def _label_from_acts(frameless: list[_Frameless], acts: tuple[str, dict[str, Any]] | None) -> None:
    cause = f"Put {ACTS}, which has their spans, in the dialogues' folder or in the one above it."
    if acts:
        where, dialogues = acts
        with expecting("MultiWOZ 2.2", where):
            for turn, dialogue_id, turn_id, services in frameless:
                turn.set_spans(_act_spans(dialogues.get(dialogue_id, {}).get(turn_id, {}), turn.text, services))
        cause = f"{ACTS} lacks them, or leaves the place or the type of a value open."
    left = [turn for turn, *_ in frameless if turn.spans is None]
    if acts and len(left) < len(frameless):
        log.info(f"{acts[0]}: took the spans of {counted(len(frameless) - len(left), 'turn')} without frames.")
    if left:
        message = f"left {counted(len(left), 'turn')} without frames unlabelled, first this one. {cause}"
        problems.report("unlabelled", left[0].where, message)


def _frame_spans(turn: dict[str, Any]) -> list[RawSpan] | None:
    slots = (slot for frame in turn["frames"] for slot in frame.get("slots", ()) if "start" in slot)
    spans = (_span(turn["utterance"], s["start"], s["exclusive_end"], s["slot"], s.get("value")) for s in slots)
    return list(dict.fromkeys(spans)) if turn["frames"] else None  # Two frames may share a slot.


def _act_spans(turn: dict[str, Any], text: str, services: list[str]) -> list[RawSpan] | None:
    """Returns a turn's spans, or None if it has no acts, or an entity in them lacks a span or a single type."""
    if not turn.get("dialog_act"):
        return None
    placed = {(slot, value) for _, slot, value, *_ in turn["span_info"]}
    for act, pairs in turn["dialog_act"].items():
        for slot, value in pairs:
            if _types_of(act, slot, services) and value not in _NO_VALUES and (slot, value) not in placed:
                return None
    spans = []
    for act, slot, value, start, end in turn["span_info"]:
        types = _types_of(act, slot, services)
        if len(types) > 1:
            return None
        spans += [_span(text, start, end, label, value) for label in types if value not in _NO_VALUES]
    return list(dict.fromkeys(spans))


def _types_of(act: str, slot: str, services: list[str]) -> list[str]:
    """Returns a slot's possible types. `Booking-Book` does not say whether it books a hotel or a restaurant."""
    domain = act.partition("-")[0].lower()
    domains = ["hotel", "restaurant"] if domain == "booking" else [domain]
    types = [f"{name}-{slot}" for name in domains if f"{name}-{slot}" in _TYPES]
    return [label for label in types if label.partition("-")[0] in services] or types


def _span(text: str, start: Any, end: Any, label: str, value: Any) -> RawSpan:
    """Builds a span. A value that differs from the text only in case is not checked against it."""
    is_checked = isinstance(value, str) and value.casefold().split() != text[int(start) : int(end)].casefold().split()
    return RawSpan(start, end, label, value if is_checked else None)
