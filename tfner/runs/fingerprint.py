"""Identifies a run by everything that decides its result. Resuming and `compare` both recognise runs by it."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfner.core.files import checksum, json_checksum
from tfner.core.messages import quoted
from tfner.core.settings import Settings
from tfner.corpus.records import Record
from tfner.formats.offsets.jsonl import to_json

_PACKAGE = Path(__file__).parents[1]
_DERIVED = ("is_few", "student")  # What the recipe makes of the data. No flag has these names.


class Fingerprint:
    """`values` has the command, the settings that it uses, and checksums of its inputs and of tfner's code."""

    def __init__(self, settings: Settings, checksums: Mapping[str, Any]) -> None:
        self.values: dict[str, Any] = json.loads(json.dumps({**settings, **checksums, "tfner": code_checksum()}))
        self._inputs = set(checksums)

    def differences(self, stored: Mapping[str, Any]) -> Iterator[str]:
        """Names what differs from the `values` of a stored run."""
        for name, new in self.values.items():
            old = stored.get(name)
            if old == new:
                continue
            if name == "tfner":
                yield "the version of tfner"
            elif name in _DERIVED:
                yield "the way that the recipe trains"
            elif name in self._inputs:
                yield f"the content of --{name}"
            else:
                yield f"--{name} ({quoted(old)}, now {quoted(new)})"


@functools.cache
def code_checksum() -> str:
    """Returns a checksum of all of tfner's modules. Unlike a version number, it changes whenever training may have."""
    modules = _PACKAGE.rglob("[!.]*.py")  # An editor's lock files are hidden.
    return json_checksum({path.relative_to(_PACKAGE).as_posix(): checksum(path) for path in modules})


def records_checksum(records: Sequence[Record]) -> dict[str, str] | None:
    """Returns a checksum of the records' texts, tokens and entities, or None if there are no records."""
    digest = hashlib.sha256()
    for record in records:
        digest.update(to_json(dataclasses.replace(record, id=None)).encode())
    return {"sha256": digest.hexdigest()} if records else None
