"""TF Serving's REST API: predict, status and metadata. The URLs and errors follow its source at 2.20.0."""

import re
from typing import Any

from google.protobuf.json_format import MessageToDict
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from tfner.server.batching import Batcher
from tfner.server.tensors import bad_request, parse_object, read_inputs, write_outputs
from tfner.server.versions import Served, Version

_URL = re.compile(r"/v1/models/([^/:]+)(?:/versions/([0-9]{1,18})|/labels/([^/:]+))?(:predict|/metadata|)", re.I)


async def answer(served: Served, batcher: Batcher, method: str, path: str, body: bytes) -> Response:
    match = _URL.fullmatch(path)
    if not match or method != ("POST" if match[4].lower() == ":predict" else "GET"):
        raise bad_request(f"Malformed request: {method} {path}")
    name, number, label = match[1], int(match[2]) if match[2] else None, match[3]
    if method == "POST":
        request, version = parse_object(body), served.find(name, number, label)
        outputs = await batcher.run(version, *read_inputs(request, version.session.signatures))
        return Response(write_outputs(outputs, as_rows="instances" in request), media_type="application/json")
    if match[4]:
        return JSONResponse(_metadata(name, served.find(name, number, label)))
    return JSONResponse(_status(served, name, number))


def _status(served: Served, name: str, number: int | None) -> dict[str, Any]:
    """Lists one version or all. TF Serving ignores a label in this call."""
    states = dict.fromkeys(served.versions, ("AVAILABLE", "OK", ""))
    states |= {each: ("END", "UNKNOWN", reason) for each, reason in served.failures.items()}
    rows = [
        {"version": str(each), "state": state, "status": {"error_code": code, "error_message": reason}}
        for each, (state, code, reason) in sorted(states.items(), reverse=True)
        if name == served.name and number in (None, each)
    ]
    if not rows:
        wanted = "any versions" if number is None else f"version {number}"
        raise HTTPException(404, f"Could not find {wanted} of model {name}")
    return {"model_version_status": rows}


def _metadata(name: str, version: Version) -> dict[str, Any]:
    signatures = {
        key: MessageToDict(signature, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
        for key, signature in version.session.signatures.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version.number)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }
