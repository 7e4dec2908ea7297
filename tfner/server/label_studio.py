"""A Label Studio ML backend, which gives each task the newest version's entities as a prediction."""

import dataclasses
import functools
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tfner.client import protocol
from tfner.core.messages import UserError, counted, listed, log
from tfner.corpus.records import Record
from tfner.formats.offsets.label_studio import as_result
from tfner.server.batching import Batcher
from tfner.server.label_config import TextField, read_config
from tfner.server.tensors import bad_request, parse_object, read_inputs
from tfner.server.versions import Version
from tfner.tagging.base import refusal_reason

_warn_once = functools.lru_cache(256)(log.warning)  # Label Studio calls `setup` again before each prediction.


def routes() -> list[Route]:
    return [
        Route("/health", _health),
        Route("/setup", _setup, methods=["POST"]),
        Route("/predict", _predict, methods=["POST"]),
        Route("/webhook", _webhook, methods=["POST"]),
    ]


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "UP"})


async def _setup(request: Request) -> Response:
    texts = _read_project(parse_object(await request.body()).get("schema"))
    return JSONResponse({"model_version": _model_version(request.app.state.versions.served.newest(), texts)})


async def _predict(request: Request) -> Response:
    body = parse_object(await request.body())
    version = request.app.state.versions.served.newest()
    texts = _read_project(body.get("label_config"))
    tasks = body.get("tasks")
    if not (isinstance(tasks, list) and all(isinstance(task, dict) for task in tasks)):
        raise bad_request("'tasks' must be a list of objects.")
    tagged = [await _tag(tasks, text, version, request.app.state.batcher) for text in texts]
    found = {entity.label for records in tagged for record in records for entity in record.entities or ()}
    _name_lacking(found.difference(version.types), texts)  # The labels of rules are known only once they match.
    name = _model_version(version, texts)
    by_task = zip(*tagged, strict=True)
    results = [[] if any(each.error for each in row) else _prediction(texts, row, name) for row in by_task]
    if refused := results.count([]):  # These get no prediction, as an empty one would say that nothing was found.
        log.warning(f"Label Studio: {counted(refused, 'task')} got no prediction, as a text is missing or refused.")
    return JSONResponse({"results": results})


async def _webhook(request: Request) -> Response:
    """Label Studio reports each annotation, so that a backend can learn. This one does not."""
    return JSONResponse({})


def _read_project(config: Any) -> list[TextField]:
    try:
        return read_config(config)
    except UserError as error:
        _warn_once(f"Label Studio: {error}")  # It shows its user only the status of the answer.
        raise bad_request(str(error)) from None


def _name_lacking(types: Iterable[str], texts: Sequence[TextField]) -> str:
    """Returns the types that have no label in the project, after a warning."""
    if lacking := listed({kind for kind in types if not any(text.label_for(kind) for text in texts)}):
        _warn_once(
            f"Label Studio: a project has no label for {lacking}, so its predictions leave those entities out. "
            'Add a <Label> for each, or name it in the predicted_values="..." of one.'
        )
    return lacking


def _model_version(version: Version, texts: Sequence[TextField]) -> str:
    """Label Studio shows this beside a prediction, and asks for a new prediction when it changes."""
    name = f"tfner {version.number} ({version.fingerprint})"
    lacking = textwrap.shorten(_name_lacking(version.types, texts), 100, placeholder=" ...")
    return f"{name}, without {lacking}" if lacking else name


async def _tag(tasks: Sequence[dict], text: TextField, version: Version, batcher: Batcher) -> list[Record]:
    """Returns this text of each task, with its entities or an error. Other callers get a turn between the batches."""
    contents = (text.content(task.get("data")) for task in tasks)
    records = [Record(content, error=refusal_reason(Record(content))) for content in contents]
    for batch in protocol.batches(records, protocol.MAX_BATCH_SIZE):
        sent = [records[index] for index in batch]
        outputs = await batcher.run(version, *read_inputs(protocol.request_for(sent), version.session.inputs))
        if any(outputs.get(protocol.UNREAD, ())):
            _warn_once("Label Studio: a task has words in a script that the model cannot read, and does not tag.")
        for index, record in zip(batch, protocol.read_outputs(sent, outputs), strict=True):
            records[index] = record
    return records


def _prediction(texts: Sequence[TextField], records: Sequence[Record], model_version: str) -> dict[str, Any]:
    """Returns a task's prediction. Its score is the lowest of its entities', by which annotators can sort tasks."""
    results: list[dict[str, Any]] = []
    for text, record in zip(texts, records, strict=True):
        for entity in record.entities or ():
            if label := text.label_for(entity.label):
                renamed = dataclasses.replace(entity, label=label[1])
                results.append(as_result(renamed, f"r{len(results)}", label[0], text.name))
    score = min((result["score"] for result in results), default=None)
    return {"result": results, "score": score, "model_version": model_version}
