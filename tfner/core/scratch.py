"""Temporary folders that do not pile up when a process is killed.

A process holds a lock on each of its scratch folders, and the system releases the lock however the process ends. So a
scratch folder that can be locked belongs to a dead run, and the next run in the same place removes it.
"""

import contextlib
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

_NAME = re.compile(r"\.tfner-[0-9a-f]{32}(\.tmp)?")


def is_scratch(path: str) -> bool:
    """Whether this is a scratch folder, or lies in one."""
    return _NAME.search(path) is not None


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yields a new, private, hidden folder in `parent` or in the system's temporary folder, and then removes it."""
    parent = parent or Path(tempfile.gettempdir())
    _remove_abandoned(parent)
    with contextlib.ExitStack() as stack:
        while True:
            path = parent / f".tfner-{uuid.uuid4().hex}"
            path.mkdir(0o700)
            with contextlib.suppress(OSError):  # Some network file systems have no locks. Nothing is removed there.
                stack.enter_context(locked(path, exclusive=False))
            if path.exists():  # Another run may have taken it for abandoned before it was locked.
                break
        stack.callback(shutil.rmtree, path, ignore_errors=True)
        yield path


def _remove_abandoned(parent: Path) -> None:
    for path in parent.glob(".tfner-*"):
        if _NAME.fullmatch(path.name):
            with contextlib.suppress(OSError), locked(path, exclusive=True):
                remove(path)


def remove(path: Path) -> None:
    """Removes a file, or a folder with all that it holds."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


@contextlib.contextmanager
def locked(path: Path, *, exclusive: bool) -> Iterator[None]:
    """Locks a file or a folder. A shared lock waits, and an exclusive one raises `BlockingIOError` if it is taken."""
    import fcntl  # Windows lacks it, and can still read files and call a server.

    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
