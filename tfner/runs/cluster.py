"""Reads the machines of a multi-worker run from TF_CONFIG, and waits for them. Nothing here imports TensorFlow."""

import contextlib
import json
import os
import socket
import time
from typing import NamedTuple

from tfner.core.messages import UserError, log, quoted

_EXAMPLE = '{"cluster": {"worker": ["HOST1:PORT", "HOST2:PORT"]}, "task": {"type": "worker", "index": 0}}'
_JOIN_SECONDS = 900.0


class Cluster(NamedTuple):
    """The machines' addresses, and this machine's index. The first is the chief, the only one that writes files."""

    addresses: list[tuple[str, int]]
    task_index: int

    def wait_for_all(self) -> None:
        """Waits for all machines to start. TensorFlow would wait for ever, ignoring signals, for one that failed."""
        log.info(f"Waiting up to {_JOIN_SECONDS / 60:.0f} minutes for all the machines in TF_CONFIG.")
        deadline = time.monotonic() + _JOIN_SECONDS
        if self.task_index == 0:
            self._wait_for_workers(deadline)
        else:
            self._wait_for_chief(deadline)

    def _wait_for_workers(self, deadline: float) -> None:
        host, port = self.addresses[0]
        missing = {str(i).encode(): "{}:{}".format(*address) for i, address in enumerate(self.addresses) if i}
        waiting = []
        with contextlib.ExitStack() as sockets:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            server = sockets.enter_context(socket.create_server(("", port), family=family))
            server.settimeout(0.2)
            while missing and time.monotonic() < deadline:
                with contextlib.suppress(OSError):  # No worker has connected yet, or it was a health check.
                    connection = sockets.enter_context(server.accept()[0])
                    connection.settimeout(2)
                    if missing.pop(connection.recv(16), None):
                        waiting.append(connection)
            if missing:
                raise UserError(f"--strategy: {', '.join(missing.values())} has not joined. See its messages.")
            server.close()  # TensorFlow takes the port next.
            for connection in waiting:
                connection.sendall(b"!")

    def _wait_for_chief(self, deadline: float) -> None:
        while (seconds := deadline - time.monotonic()) > 0:
            with contextlib.suppress(OSError), socket.create_connection(self.addresses[0], seconds) as connection:
                connection.sendall(str(self.task_index).encode())
                if connection.recv(1) == b"!":
                    return
            time.sleep(0.2)
        raise UserError("--strategy: the chief, {}:{}, has not started. See its messages.".format(*self.addresses[0]))


def is_chief(strategy: str) -> bool:
    return strategy != "multi_worker" or read_cluster().task_index == 0


def read_cluster() -> Cluster:
    """Parses TF_CONFIG. The chief is the task of type "chief", or else the first worker."""
    text = os.environ.get("TF_CONFIG")
    try:
        config = json.loads(text or "")
        jobs = config["cluster"]
        tasks = [(job, number) for job in ("chief", "worker") for number in range(len(jobs.get(job, ())))]
        parts = [jobs[job][number].rpartition(":") for job, number in tasks]
        addresses = [(host.strip("[]"), int(port)) for host, _, port in parts]
        is_valid = all(host and 0 < port < 65536 for host, port in addresses) and ("chief", 1) not in tasks
        if not is_valid or set(jobs) - {"chief", "worker"}:
            raise ValueError
        return Cluster(addresses, tasks.index((config["task"]["type"], int(config["task"]["index"]))))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UserError(
            f"--strategy is 'multi_worker', but TF_CONFIG is {quoted(text) if text else 'not set'}. "
            f"List the workers and this one's index in it, as in {_EXAMPLE}."
        ) from None
