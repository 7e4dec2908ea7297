"""Decides who may call the server: only a caller with the token if there is one, and never a page on another site."""

import base64
import contextlib
import hmac
import ipaddress
import re
from collections.abc import Mapping

from starlette.exceptions import HTTPException

from tfner.client.protocol import TOKEN_VARIABLE

_CHALLENGE = {"WWW-Authenticate": 'Basic realm="tfner"'}  # Makes a browser ask for the token.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_access(path: str, headers: Mapping[str, str], token: str | None) -> None:
    """Raises `HTTPException` unless the request may be answered. The headers' names are in lower case."""
    host = headers.get("host", "").lower()
    # A site can point its own name at 127.0.0.1, and its pages are then of our origin. They still lack the token.
    if not token and not is_loopback(re.sub(r":[0-9]+$", "", host).strip("[]")):
        raise HTTPException(403, f"The Host header is not a loopback address. Other names need {TOKEN_VARIABLE}.")
    is_own_origin = headers.get("origin", f"http://{host}").lower() in (f"http://{host}", f"https://{host}")
    is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")  # An <img> sends no Origin.
    is_link = path == "/" and headers.get("sec-fetch-dest") == "document"
    if not (is_own_origin and (is_own_site or is_link)):
        raise HTTPException(403, "A page on another site may not call this server.")
    if token and not hmac.compare_digest(_given_token(headers.get("authorization", "")), token.encode()):
        raise HTTPException(401, "Send the server's token as a bearer token, or as any user's password.", _CHALLENGE)


def _given_token(authorization: str) -> bytes:
    """Returns the bearer token, or the password of basic authentication, which browsers and Label Studio use."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""
