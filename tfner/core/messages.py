"""The error that tfner raises for a user's mistake, its logger, and helpers for wording messages.

The source of a message names a setting as `--flag` or `--flag=value`, and a command shows it so. For a Python caller,
`UserError` and `log` put the keyword in its place.
"""

import contextlib
import logging
import re
from collections.abc import Iterable, Iterator

_TERMINAL_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FLAG_OR_QUOTATION = re.compile(
    r"""
    (?<![\w`]) (?P<quote>['"`]) (?:\\.|[^\\\n])*? (?P=quote)  # A user's text, or a whole command.
    | (?<![^\s(]) --(?P<name>[a-z_]+) (?! [-/\w] | \.\w)  # Not part of a path, or of another program's flag.
      (?: = (?P<value> '[^']*' | \S+? (?= [.,;:)]* (?:\s|$)) ) )?
    | (?P<noun> \bflag (?=[ ]out\b) )  # As in "Leave the flag out."
    """,
    re.VERBOSE,
)
_SWITCHES = ("keep_models", "keep_shared", "overwrite", "xla")  # Flags that take no value.
_names_flags = False


class UserError(ValueError):
    """A mistake that the user can fix. The message says where it is, what was found, and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(_for_reader(message))


def _prepare_record(record: logging.LogRecord) -> bool:
    """Words a message, and escapes the users' text in it, whichever handler the host program has installed."""
    record.msg = escape_controls(_for_reader(str(record.msg)))
    return True


log = logging.getLogger("tfner")
log.addFilter(_prepare_record)


@contextlib.contextmanager
def naming_flags(enabled: bool = True) -> Iterator[None]:
    """Leaves the flags in all messages, of any thread, while a command runs."""
    global _names_flags
    before = _names_flags
    _names_flags = enabled
    try:
        yield
    finally:
        _names_flags = before


def names_flags() -> bool:
    return _names_flags


def _for_reader(message: str) -> str:
    if _names_flags:
        return message
    return _FLAG_OR_QUOTATION.sub(_as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    name, value = match.group("name", "value")
    if name is None:
        return "keyword" if match["noun"] else match[0]
    if value is None:
        return f"`{name}=True`" if name in _SWITCHES else f"`{name}`"
    if re.fullmatch(r"[\d.]+", value):
        return f"`{name}={value}`"
    if re.fullmatch("'.*'", value):  # A user's path or name, which `shlex.quote` has made one word.
        value = value[1:-1]
    return f'`{name}="{value}"`'


def log_to_stderr(level: int = logging.INFO) -> None:
    """Prints tfner's messages. Only tfner's own programs call this: a host program configures logging itself."""
    # A handler like the last resort looks `sys.stderr` up each time, and a progress bar replaces that while it runs.
    log.handlers = [type(logging.lastResort or logging.StreamHandler())()]
    log.propagate = False
    log.setLevel(level)


@contextlib.contextmanager
def only_errors(library: str) -> Iterator[None]:
    """Drops a library's log messages below ERROR during the block. Its logger's level stays the host's choice."""

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR

    logger = logging.getLogger(library)
    with contextlib.ExitStack() as stack:
        for part in (logger, *logger.handlers):
            part.addFilter(is_error)
            stack.callback(part.removeFilter, is_error)
        yield


def warn_ignored(setting: str, reason: str) -> None:
    log.warning(f"--{setting} has no effect, and is ignored: {reason}.")


def quoted(value: object) -> str:
    """Formats a user's value for a message: in quotes, with control characters escaped, and cut to 70 characters."""
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:66]}...{text[-1]}"


def error_message(error: Exception) -> str:
    """Returns an error's message. For an `OSError` that is the file's name and the reason, without the number."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def first_line(message: object) -> str:
    """Returns the first line of a library's error message, without a full stop, to stand inside one of tfner's."""
    return str(message).strip().partition("\n")[0].rstrip(".")


def printable(text: str) -> str:
    """Escapes every character that is not printable, so that the text stays on one line of a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def escape_controls(text: str) -> str:
    """Escapes the characters that would control a terminal. Line breaks, tabs, joiners and unusual spaces stay."""
    return _TERMINAL_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Returns a number with its noun, as in "1 record" or "2,500 records"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str]) -> str:
    """Joins names into a sorted, comma-separated list."""
    return ", ".join(printable(name) for name in sorted(names))
