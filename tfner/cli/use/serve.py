"""Serve a model over HTTP: TF Serving's REST API, a page to try it on, and a Label Studio backend.

usage: tfner serve (--model_dir=D | --export_dir=E | --types=A,B [--encoder=E]) [--rules=F] [--host=127.0.0.1]
                   [--port=8501]

It needs no Docker, and takes up new versions in --export_dir by itself. With --types, the page and each request may
name other types. If the variable TFNER_TOKEN is set, callers must send that token, and a --host other than loopback
needs it. Ctrl-C or SIGTERM ends the server once the requests under way are answered.
"""

import contextlib
import logging
import os
import signal
import socket
from typing import Any

from tfner.cli import tagger_flags
from tfner.cli.flags import Flag, option_flags
from tfner.client.protocol import TOKEN_VARIABLE
from tfner.core.messages import log
from tfner.core.settings import Options, option
from tfner.models.options import PrecisionOptions


class AddressOptions(Options):
    """Where to listen."""

    host: str = option("127.0.0.1", f"The address to listen on. Any but loopback needs {TOKEN_VARIABLE}.")
    port: int = option(8501, "The port to listen on, or 0 for any that is free.", least=0, most=65535)


FLAGS = [
    Flag("model_dir", "The folder that `tfner train` made."),
    Flag("export_dir", "The folder that `tfner export` made."),
    *tagger_flags.NAMES,
    tagger_flags.RULES,
    *option_flags(PrecisionOptions, AddressOptions),
]


def run(**given: Any) -> None:
    from tfner.server.access import is_loopback  # These are slow to import, and --help needs none.
    from tfner.server.app import Server, listen
    from tfner.server.direct import ModelVersion, NamedVersion
    from tfner.server.versions import Versions

    tagger_flags.check_one_of(given, "model_dir", "export_dir", "types")
    address = AddressOptions.pick(given)
    token = os.environ.get(TOKEN_VARIABLE)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # It calls the session loader deprecated.
    with listen(address.host, address.port, token) as listener:
        versions: Versions | ModelVersion
        if "export_dir" in given:
            versions = Versions(given["export_dir"])
        elif "model_dir" in given:
            versions = ModelVersion.open(given["model_dir"], given.get("rules"), PrecisionOptions.pick(given).precision)
        else:
            versions = NamedVersion(given["types"], given.get("rules"), lambda: tagger_flags.open_names(given))
        host, port = listener.getsockname()[:2]
        if not is_loopback(host):
            log.warning("Texts and the token cross the network unencrypted, unless a proxy in front adds TLS.")
        host = socket.gethostname() if host in ("0.0.0.0", "::") else host  # A browser refuses those.
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"The page, and the backend for Label Studio: {url}")
        print(f"The model, for --server and curl: {url}/v1/models/{versions.served.name}")
        if token:
            print(f"Callers must send the token in {TOKEN_VARIABLE}.", end=" ")
        print("Ctrl-C ends it.", flush=True)
        server = Server(versions, token)
        if signal.getsignal(signal.SIGHUP) is signal.default_int_handler:  # uvicorn handles only the other two.
            signal.signal(signal.SIGHUP, server.handle_exit)
        with contextlib.suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has finished.
            server.run([listener])
