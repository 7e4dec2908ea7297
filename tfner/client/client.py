"""A client for TF Serving's REST API. It does not import TensorFlow."""

import functools
import json
import os
import random
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

import urllib3

from tfner.client.protocol import (
    DOCUMENTS,
    MAX_BATCH_SIZE,
    REDACT,
    TOKEN_VARIABLE,
    URL,
    Outputs,
    Request,
    ServedTagger,
    check_token,
    request_for,
)
from tfner.core.messages import UserError, counted, printable, quoted
from tfner.core.settings import Options, from_keywords, option
from tfner.corpus.records import Record

_Result = TypeVar("_Result")
_MODEL_URL = re.compile(r"(https?://[^\s/?#]+[^\s?#]*/v1/models/[^\s/:?#]+(?:/versions/\d+|/labels/[^\s/:?#]+)?)/?")
_RETRY_STATUSES = (429, 502, 503)  # A full queue, or a server that is restarting behind a proxy.
_FIRST_PAUSE = 0.5
_MAX_PAUSE = 8.0
_REDACTION_ADVICE = (
    "`tfner tag --server` shows its message. If that works, export the model again, so that it can redact"
)
_TOKEN_ADVICE = f"it needs its token. Set {TOKEN_VARIABLE} to that, or in Python give it as `token`"


class ServerError(UserError):
    """The server could not be reached, was too slow, or answered with an error."""


class ClientOptions(Options):
    """Requests to --server."""

    timeout: float = option(60.0, "Seconds to wait for each of the server's answers.", least=0.001, most=86_400)
    retries: int = option(3, "Retries after a lost connection or a busy server.", least=0, most=100)
    batch_size: int = option(MAX_BATCH_SIZE, "Maximum number of texts in one request.", least=1)


class Client(ServedTagger):
    """Tags with a served model. It has the `tag`, `redact` and `evaluate` methods of a `Tagger`.

    Args:
        server: The model's URL. It ends in /v1/models/NAME, optionally followed by /versions/N or /labels/L.
        token: Is sent with each request as a bearer token, for a `tfner serve` or a proxy that asks for one.
        **settings: `timeout`, `retries` and `batch_size`.

    >>> client = Client("http://127.0.0.1:8501/v1/models/tfner", timeout=10)
    >>> entities = client.tag(["Mira visits Oslo."])[0]  # doctest: +SKIP
    """

    def __init__(self, server: str, *, token: str | None = None, **settings: Any) -> None:
        (self._options,) = from_keywords(settings, ClientOptions, also=["token"])
        super().__init__(self._options.batch_size)
        if "@" in server:
            raise UserError("--server holds a user name or a password, which tfner does not send. Leave it out.")
        match = _MODEL_URL.fullmatch(server.removesuffix(":predict"))
        if not match:
            raise UserError(f"--server is {quoted(server)}. Give a model's URL, such as {URL}.")
        self._url = match[1]
        self._headers = {"Content-Type": "application/json"}
        if token:
            check_token(token)
            self._headers["Authorization"] = f"Bearer {token}"

    @functools.cached_property
    def reads_documents(self) -> bool:
        """Whether the model learned from documents. The server is asked once, to tag an empty text."""
        return self._predict(request_for([Record("")]), lambda outputs: DOCUMENTS in outputs)

    def _predict(self, request: Request, read: Callable[[Outputs], _Result]) -> _Result:
        may_quote = request["signature_name"] != REDACT  # A reply may repeat the texts, which redaction never shows.
        reply = self._send(json.dumps(request, ensure_ascii=False).encode(), may_quote=may_quote)
        try:
            return read(json.loads(reply)["outputs"])
        except UserError:
            raise
        except (ValueError, LookupError, TypeError):
            answer = quoted(reply.decode(errors="replace")) if may_quote else "something"
            raise ServerError(
                f"--server: {self._url} answered {answer}, "
                "which is not what a model from `tfner export` gives. Check the model's name."
            ) from None

    def _send(self, body: bytes, *, may_quote: bool) -> bytes:
        """Sends a request, with retries. One that timed out is not repeated, as the server may still be running it."""
        options = self._options
        for attempt in range(options.retries + 1):
            if attempt:
                time.sleep(min(_FIRST_PAUSE * 2 ** (attempt - 1), _MAX_PAUSE) * random.uniform(0.5, 1))
            try:
                status, reply = self._post(body)
            except (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProtocolError) as error:
                problem = f"cannot be reached ({error.__cause__ or error.args[-1]}). Check that the server is running"
                continue
            except (urllib3.exceptions.TimeoutError, TimeoutError):
                problem = f"gave no answer in {options.timeout:g} s. Raise --timeout, or lower --batch_size"
                break
            except urllib3.exceptions.HTTPError as error:
                problem = f"cannot be used ({error}). Check the URL"
                break
            if status == 200:
                return reply
            reason = _error_message(reply) if may_quote else _REDACTION_ADVICE
            if status == 401:
                reason = _TOKEN_ADVICE
            problem = f"answered with status {status}: {reason}"
            if status not in _RETRY_STATUSES:
                break
        tries = f" It was tried {counted(attempt + 1, 'time')}." if attempt else ""
        raise ServerError(f"--server: {self._url} {printable(problem)}.{tries}")

    def _post(self, body: bytes) -> tuple[int, bytes]:
        """Posts once and returns the status and body. It follows no redirect, so texts go only to the user's URL."""
        deadline = time.monotonic() + self._options.timeout
        response = _connection_pool(os.getpid()).request(
            "POST",
            f"{self._url}:predict",
            body=body,
            headers=self._headers,
            timeout=urllib3.Timeout(total=self._options.timeout),
            redirect=False,
            preload_content=False,
        )
        parts = []
        while part := response.read1(1 << 16):
            parts.append(part)
            if time.monotonic() > deadline:  # The socket's own timeout starts again with each byte.
                response.close()
                raise TimeoutError
        response.release_conn()
        return response.status, b"".join(parts)


@functools.cache
def _connection_pool(process_id: int) -> urllib3.PoolManager:
    """Returns one pool for each process. A fork that shared its parent's sockets could read the parent's responses."""
    return urllib3.PoolManager(maxsize=16, retries=False)


def _error_message(reply: bytes) -> str:
    """Returns TF Serving's error message, or else the start of what a proxy wrote."""
    try:
        text = str(json.loads(reply)["error"])
    except (ValueError, LookupError, TypeError):
        text = reply.decode(errors="replace")
    return " ".join(text.split())[:1000].rstrip(".") or "no message"
