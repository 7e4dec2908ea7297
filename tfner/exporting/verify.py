"""Loads an export in a fresh CPU process, and compares it with the tagger that it was made from."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfner.client.protocol import MAX_BATCH_SIZE, Outputs, Request, ServedTagger
from tfner.core.messages import UserError, printable, quoted
from tfner.core.process import GRAPPLER_PASSES
from tfner.corpus.records import Entity, Record

_SCORE_TOLERANCE = 1e-4
# In int8, the order of a sum can tip a rounding, which later layers magnify. So scores differ more, an entity that is
# in doubt may come or go, and with it the redaction of a text.
_QUANTISED_TOLERANCE = 0.05
_DOUBTFUL_SCORE = 0.55
_QUANTISED_REDACTIONS = 0.05  # The share of texts that may differ.


class SessionTagger(ServedTagger):
    """Tags with an export that runs in a `session.py` subprocess, which starts at once. Close it after use."""

    warns_of_unread = False  # It is compared with a model on made-up texts.

    def __init__(self, path: Path, python: str = sys.executable, passes: Sequence[str] = GRAPPLER_PASSES) -> None:
        super().__init__(MAX_BATCH_SIZE)
        self._log = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [python, Path(__file__).with_name("session.py"), path, *passes],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"},
            text=True,
        )

    def ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Sends one request, and returns a dict with either `outputs` or an `error`."""
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if line := self._process.stdout.readline():
            return json.loads(line)
        status = self._process.wait()
        self._log.seek(0)
        lines = self._log.read().strip().splitlines()
        cause = next((line for line in reversed(lines) if "Error: " in line), "")
        return {"error": f"its process ended with status {status}. {cause}".strip()}

    def set_outside_bias(self, bias: float) -> None:
        """Changes the bias on O in this process only."""
        self._outputs({"outside_bias": bias})

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def _predict(self, request: Request, read: Callable[[Outputs], list[Record]]) -> list[Record]:
        return read(self._outputs(request))

    def _outputs(self, request: Mapping[str, Any]) -> Outputs:
        answer = self.ask(request)
        if "error" in answer:
            raise UserError(f"The export does not run in a session: {printable(answer['error'][:500])}")
        return answer["outputs"]


def check_equal(expected: Sequence[Record], served: Sequence[Record], *, is_quantised: bool = False) -> None:
    """Raises `UserError` unless both sides have the same errors, the same spans and nearly the same scores."""
    for ours, theirs in zip(expected, served, strict=True):
        spans = [{_span(entity) for entity in record.entities or ()} for record in (ours, theirs)]
        shared = spans[0] & spans[1]
        least = _DOUBTFUL_SCORE if is_quantised else 0
        results = (
            [*(e for e in record.entities or () if _span(e) in shared or (e.score or 0) >= least), record.error]
            for record in (ours, theirs)
        )
        for wanted, found in zip(*results, strict=False):  # If the counts differ, an entity meets an error or None.
            if not _is_same(wanted, found, is_quantised):
                raise UserError(
                    f"The export differs from the model on {quoted(ours.text)}: it gives {_describe(found)}, "
                    f"where the model gives {_describe(wanted)}."
                )


def check_mostly_equal(expected: Sequence[Record], served: Sequence[Record], *, is_quantised: bool) -> int:
    """Returns how many entities both sides have, with nearly the same score. Raises `UserError` unless most are such.

    It is for entities that the model was forced to find, among which a tie between two types may tip either way.
    """
    total = same = 0
    for ours, theirs in zip(expected, served, strict=True):
        others = {_span(entity): entity for entity in theirs.entities or ()}
        total += max(len(ours.entities or ()), len(others))
        same += sum(_is_same(entity, others.get(_span(entity)), is_quantised) for entity in ours.entities or ())
    if 2 * same <= total:
        raise UserError(f"With O ruled out, the export agrees with the model on only {same:,} of {total:,} entities.")
    return same


def check_redacts_alike(
    texts: Sequence[Record], expected: Sequence[Record], served: Sequence[Record], *, is_quantised: bool = False
) -> None:
    differing = [text for text, ours, theirs in zip(texts, expected, served, strict=True) if ours != theirs]
    allowed = _QUANTISED_REDACTIONS * len(texts) if is_quantised else 0
    if len(differing) > allowed:
        raise UserError(f"The export redacts {quoted(differing[0].text)} in another way than the model does.")


def _span(entity: Entity) -> tuple[int, int, str]:
    return entity.start, entity.end, entity.label


def _is_same(first: Any, second: Any, is_quantised: bool) -> bool:
    if not (isinstance(first, Entity) and isinstance(second, Entity)):
        return first == second
    tolerance = _QUANTISED_TOLERANCE if is_quantised else _SCORE_TOLERANCE
    return _span(first) == _span(second) and abs((first.score or 0) - (second.score or 0)) <= tolerance


def _describe(found: Entity | str | None) -> str:
    if isinstance(found, Entity):
        return f"{quoted(found.text)} at {found.start} as {quoted(found.label)} ({found.score or 0:.5f})"
    return found or "nothing more"
