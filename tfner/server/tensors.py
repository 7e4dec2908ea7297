"""Converts the JSON of TF Serving's predict call to columns and back, in its row and column formats."""

import base64
import codecs
import json
import re
from collections.abc import Mapping
from typing import Any

import orjson
from starlette.exceptions import HTTPException

from tfner.client.protocol import MAX_BATCH_SIZE, TEXT, Outputs
from tfner.core.messages import listed

Inputs = dict[str, list]  # By name, each with a value or a list of tokens for every row. Strings are `bytes`.


def bad_request(message: str) -> HTTPException:
    return HTTPException(400, message)


def parse_object(body: bytes) -> dict[str, Any]:
    """Parses a body. Bytes in a string that are not UTF-8 are kept, so that the model refuses that text alone."""
    try:
        value = json.loads(body.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise bad_request(f"JSON Parse error: {error}") from None
    if not isinstance(value, dict):
        raise bad_request("JSON Value: Is not object")
    return value


def read_inputs(request: dict[str, Any], signatures: Mapping[str, Any]) -> tuple[str, Inputs]:
    """Returns the name of the signature that a request calls, and its inputs, which fit its `TensorSpec`s."""
    name = request.get("signature_name", "")
    if not isinstance(name, str):
        raise bad_request("'signature_name' key must be a string value.")
    name = name or TEXT
    specs = signatures.get(name)
    if not specs:
        raise bad_request(f'Serving signature name: "{name}" not found in signature def')
    columns = _columns(request, list(specs))
    inputs = {key: _column(columns[key], key, specs[key]) for key in specs}
    if len(set(map(len, inputs.values()))) > 1:
        raise bad_request("The inputs must have equal 0th-dimension size")
    return name, inputs


def write_outputs(outputs: Outputs, *, as_rows: bool) -> bytes:
    rows = (dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True))
    return orjson.dumps({"predictions": list(rows)} if as_rows else {"outputs": outputs})


def _columns(request: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Returns the JSON value of each input. A signature with one input takes it without its name too."""
    if "instances" in request and "inputs" in request:
        raise bad_request("Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist")
    if "instances" in request:
        rows = request["instances"]
        if not isinstance(rows, list):
            raise bad_request("Expecting 'instances' to be an list/array")
        if not rows:
            raise bad_request("No values in 'instances' array")
        if len(names) == 1 and not _is_named(rows[0]):
            return {names[0]: rows}
        if not all(_is_named(row) and row.keys() == set(names) for row in rows):
            raise bad_request(f"Each of 'instances' must be an object, whose keys must be equal to: {listed(names)}")
        return {name: [row[name] for row in rows] for name in names}
    if "inputs" not in request:
        raise bad_request("Missing 'inputs' or 'instances' key")
    inputs = request["inputs"] if _is_named(request["inputs"]) else {names[0]: request["inputs"]}
    if missing := [name for name in names if name not in inputs]:
        raise bad_request(f"Missing named input: {missing[0]} in 'inputs' object.")
    return inputs


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _column(value: Any, name: str, spec: Any) -> list:
    if not (isinstance(value, list) and value):
        raise bad_request(f"No values in '{name}', which must be a list")
    if len(value) > MAX_BATCH_SIZE:
        raise bad_request(f"Task size {len(value)} is larger than maximum input batch size {MAX_BATCH_SIZE}")
    is_table = len(spec.shape) == 2
    if is_table and not all(isinstance(row, list) and len(row) == len(value[0]) for row in value):
        raise bad_request(f"'{name}' must be a list of lists of one size")
    convert = _string if spec.dtype == "string" else _integer
    try:
        return [list(map(convert, row)) for row in value] if is_table else list(map(convert, value))
    except (TypeError, ValueError) as error:
        raise bad_request(f"A value of '{name}' {error}") from None


def _string(value: Any) -> bytes:
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeError:
            if re.search("[\ud800-\udbff]", value):
                raise ValueError("holds half of a UTF-16 surrogate pair") from None
            return value.encode(errors="surrogatepass")  # Never UTF-8, so the model refuses the text.
    if isinstance(value, dict) and not _is_named(value):
        try:
            return base64.b64decode(value["b64"] + "=" * (-len(value["b64"]) % 4), validate=True)
        except (TypeError, ValueError):
            raise ValueError("is not formatted correctly for base64 data") from None
    raise TypeError("is not of expected type: string")


def _integer(value: Any) -> int:
    if type(value) is not int or not -(2**31) <= value < 2**31:
        raise TypeError("is not of expected type: int32")
    return value
