"""A Label Studio ML backend, which gives each task the newest version's entities as a prediction."""

import asyncio
import dataclasses
import functools
import textwrap
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, Response

from tfner.core.messages import UserError, counted, listed, log
from tfner.corpus.records import Record
from tfner.formats.offsets.label_studio import as_result
from tfner.server.batching import Batcher
from tfner.server.label_config import Text, read_config
from tfner.server.tensors import bad_request, parse_object, read_inputs
from tfner.server.versions import Version, Versions
from tfner.serving import protocol


def routes(versions: Versions, batcher: Batcher) -> dict[tuple[str, str], Callable[[bytes], Awaitable[Response]]]:
    """Returns the function that answers each method and path."""
    warn_once = functools.lru_cache(256)(log.warning)  # Label Studio calls `setup` again before each prediction.

    def read_project(config: Any) -> list[Text]:
        try:
            return read_config(config)
        except UserError as error:
            warn_once(f"Label Studio: {error}")  # It shows its user only the status of the answer.
            raise bad_request(str(error)) from None

    def name_lacking(types: Iterable[str], texts: Sequence[Text]) -> str:
        """Returns the types that have no label in the project, after a warning."""
        if lacking := listed({kind for kind in types if not any(text.label_for(kind) for text in texts)}):
            warn_once(
                f"Label Studio: a project has no label for {lacking}, so its predictions leave those entities out. "
                'Add a <Label> for each, or name it in the predicted_values="..." of one.'
            )
        return lacking

    def model_version(version: Version, texts: Sequence[Text]) -> str:
        """Label Studio shows this beside a prediction, and asks for a new prediction when it changes."""
        lacking = textwrap.shorten(name_lacking(version.types, texts), 100, placeholder=" ...")
        return f"tfner {version.number} ({version.fingerprint})" + f", without {lacking}" * bool(lacking)

    async def health(body: bytes) -> Response:
        return JSONResponse({"status": "UP"})

    async def setup(body: bytes) -> Response:
        texts = read_project(parse_object(body).get("schema"))
        return JSONResponse({"model_version": model_version(versions.served.newest(), texts)})

    async def predict(body: bytes) -> Response:
        request, version = parse_object(body), versions.served.newest()
        texts, tasks = read_project(request.get("label_config")), request.get("tasks")
        if not (isinstance(tasks, list) and all(isinstance(task, dict) for task in tasks)):
            raise bad_request("'tasks' must be a list of objects.")
        tagger = _Tagger(version, batcher, asyncio.get_running_loop())
        tagged = await run_in_threadpool(lambda: [tagger.tag_tasks(tasks, text) for text in texts])
        by_task = list(zip(*tagged, strict=True))
        found = {entity.label for records in tagged for record in records for entity in record.entities or ()}
        name_lacking(found.difference(version.types), texts)  # The labels of rules are known only once they match.
        name = model_version(version, texts)
        results = [[] if any(each.error for each in row) else _prediction(texts, row, name) for row in by_task]
        if refused := results.count([]):  # These get no prediction, as an empty one would say that nothing was found.
            log.warning(f"Label Studio: {counted(refused, 'task')} got no prediction, as a text is missing or refused.")
        return JSONResponse({"results": results})

    async def webhook(body: bytes) -> Response:
        """Label Studio reports each annotation, so that a backend can learn. This one does not."""
        return JSONResponse({})

    return {("GET", "/health"): health} | {("POST", f"/{call.__name__}"): call for call in (setup, predict, webhook)}


class _Tagger(protocol.ServedTagger):
    """Tags through the server's queue. It blocks, so it must run outside the event loop."""

    def __init__(self, version: Version, batcher: Batcher, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(protocol.MAX_BATCH_SIZE)
        self._version, self._batcher, self._loop = version, batcher, loop

    def tag_tasks(self, tasks: Sequence[dict], text: Text) -> list[Record]:
        contents = (text.content(task.get("data")) for task in tasks)
        records = (Record(each) if isinstance(each, str) else Record("", error="no text") for each in contents)
        return list(self.tag_records(records))

    def _predict(self, request: protocol.Request, read: Callable[[protocol.Outputs], list[Record]]) -> list[Record]:
        run = self._batcher.run(self._version, *read_inputs(request, self._version.session.signatures))
        return read(asyncio.run_coroutine_threadsafe(run, self._loop).result())


def _prediction(texts: Sequence[Text], records: Sequence[Record], model_version: str) -> dict[str, Any]:
    """Returns a task's prediction. Its score is the lowest of its entities', by which annotators can sort tasks."""
    results: list[dict[str, Any]] = []
    for text, record in zip(texts, records, strict=True):
        for entity in record.entities or ():
            if label := text.label_for(entity.label):
                renamed = dataclasses.replace(entity, label=label[1])
                results.append(as_result(renamed, f"r{len(results)}", label[0], text.name))
    score = min((result["score"] for result in results), default=None)
    return {"result": results, "score": score, "model_version": model_version}
