"""Loads an export in a fresh CPU process, and compares it with the tagger that it was made from."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tfner.core.messages import UserError, printable, quoted
from tfner.corpus.records import Entity, Record
from tfner.serving.protocol import MAX_BATCH_SIZE, Outputs, Request, ServedTagger

_SCORE_TOLERANCE = 1e-4
# In int8 and bfloat16, the order of a sum can tip a rounding, which later layers magnify. So scores differ more, an
# entity that is in doubt may come or go, and with it the redaction of a text.
_ROUNDED_TOLERANCE, _DOUBTFUL_SCORE, _ROUNDED_REDACTIONS = 0.05, 0.55, 0.05


class SessionTagger(ServedTagger):
    """Tags with an export that runs in a `session.py` subprocess, which starts at once. Close it after use."""

    def __init__(self, path: Path, python: str = sys.executable, *flags: str) -> None:
        super().__init__(MAX_BATCH_SIZE)
        self._log = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [python, Path(__file__).with_name("session.py"), path, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"},
            text=True,
        )

    def ask(self, request: Request) -> dict[str, Any]:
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

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def _predict(self, request: Request, read: Callable[[Outputs], list[Record]]) -> list[Record]:
        answer = self.ask(request)
        if "error" in answer:
            raise UserError(f"The export does not run in a session: {printable(answer['error'][:500])}")
        return read(answer["outputs"])


def check_equal(expected: Sequence[Record], served: Sequence[Record], *, is_rounded: bool = False) -> None:
    """Raises `UserError` unless both sides have the same errors, the same spans and nearly the same scores."""
    for ours, theirs in zip(expected, served, strict=True):
        spans = [{_span(entity) for entity in record.entities or ()} for record in (ours, theirs)]
        shared, least = spans[0] & spans[1], _DOUBTFUL_SCORE if is_rounded else 0
        results = (
            [*(e for e in record.entities or () if _span(e) in shared or (e.score or 0) >= least), record.error]
            for record in (ours, theirs)
        )
        for wanted, found in zip(*results, strict=False):  # If the counts differ, an entity meets an error or None.
            if not _is_same(wanted, found, _ROUNDED_TOLERANCE if is_rounded else _SCORE_TOLERANCE):
                raise UserError(
                    f"The export differs from the model on {quoted(ours.text)}: it gives {_describe(found)}, "
                    f"where the model gives {_describe(wanted)}."
                )


def check_redacts_alike(
    texts: Sequence[Record], expected: Sequence[Record], served: Sequence[Record], *, is_rounded: bool = False
) -> None:
    differing = [text for text, ours, theirs in zip(texts, expected, served, strict=True) if ours != theirs]
    if len(differing) > is_rounded * _ROUNDED_REDACTIONS * len(texts):
        raise UserError(f"The export redacts {quoted(differing[0].text)} in another way than the model does.")


def _span(entity: Entity) -> tuple[int, int, str]:
    return entity.start, entity.end, entity.label


def _is_same(first: Any, second: Any, tolerance: float) -> bool:
    if not (isinstance(first, Entity) and isinstance(second, Entity)):
        return first == second
    return _span(first) == _span(second) and abs((first.score or 0) - (second.score or 0)) <= tolerance


def _describe(found: Entity | str | None) -> str:
    if isinstance(found, Entity):
        return f"{quoted(found.text)} at {found.start} as {quoted(found.label)} ({found.score or 0:.5f})"
    return found or "nothing more"
