"""TF Serving's REST API: predict, status and metadata. The URLs and errors follow its source at 2.20.0."""

import asyncio
import re
from collections.abc import Iterator

from google.protobuf.json_format import MessageToDict
from starlette.convertors import IntegerConvertor, StringConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tfner.server.direct import NamedVersion
from tfner.server.tensors import bad_request, parse_object, read_inputs, write_outputs
from tfner.server.versions import Version


class _Name(StringConvertor):
    regex = "[^/:]+"


class _Int64(IntegerConvertor):
    regex = "[0-9]{1,18}"


register_url_convertor("name", _Name())
register_url_convertor("int64", _Int64())


def routes() -> Iterator[Route]:
    for version in ("", "/versions/{number:int64}", "/labels/{label:name}"):
        model = "/v1/models/{name:name}" + version
        for route in (
            Route(f"{model}:predict", _predict, methods=["POST"]),
            Route(f"{model}/metadata", _metadata),
            Route(model, _status),
        ):
            route.path_regex = re.compile(route.path_regex.pattern, re.IGNORECASE)  # TF Serving takes `:Predict` too.
            yield route


async def _predict(request: Request) -> Response:
    body = parse_object(await request.body())
    version = _named_version(request)
    if "types" in body:
        versions = request.app.state.versions
        if not isinstance(versions, NamedVersion):
            raise bad_request("This model has its own types. A request can name 'types' only under `serve --types`.")
        version = await versions.version_for(body["types"])
    outputs = await request.app.state.batcher.run(version, *read_inputs(body, version.session.inputs))
    return Response(write_outputs(outputs, as_rows="instances" in body), media_type="application/json")


async def _status(request: Request) -> Response:
    """Lists one version or all. TF Serving ignores a label in this call."""
    served = request.app.state.versions.served
    name = request.path_params["name"]
    number = request.path_params.get("number")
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
    return JSONResponse({"model_version_status": rows})


async def _metadata(request: Request) -> Response:
    version = _named_version(request)
    definitions = await asyncio.to_thread(lambda: version.session.signatures)  # A model folder's are traced for this.
    signatures = {
        key: MessageToDict(signature, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
        for key, signature in definitions.items()
    }
    model_spec = {"name": request.path_params["name"], "signature_name": "", "version": str(version.number)}
    return JSONResponse({"model_spec": model_spec, "metadata": {"signature_def": {"signature_def": signatures}}})


def _named_version(request: Request) -> Version:
    return request.app.state.versions.served.find(**request.path_params)
