"""The entry point: it picks the command, and turns a user's mistake into one message."""

import gc
import importlib
import importlib.metadata
import os
import signal
import sys
from collections.abc import Callable, Sequence
from types import ModuleType

from tfner.cli import flags, streams
from tfner.core.messages import UserError, error_message, escape_controls, log_to_stderr, naming_flags, quoted

COMMANDS = {  # The package that holds each command's module.
    **dict.fromkeys(("demo", "train", "import", "pretrain", "adapt", "distill", "compare"), "learn"),
    **dict.fromkeys(("tag", "redact", "evaluate", "export", "serve"), "use"),
    **dict.fromkeys(("inspect", "convert", "sample", "suggest"), "data"),
}


def main() -> None:
    """Sets up what belongs to a whole process, and which the library therefore leaves alone, and runs the command."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    streams.set_up()
    gc.set_threshold(50_000, 50)  # Records are many, and have no cycles.
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwind as on Ctrl-C, to remove temporary files. nohup still wins.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    status = run(sys.argv[1:])
    gc.freeze()  # Python would otherwise spend most of a second collecting TensorFlow's objects as it exits.
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    return exit_status(_dispatch, arguments)


@naming_flags()
def exit_status(program: Callable[[Sequence[str]], int | None], arguments: Sequence[str]) -> int:
    """Calls a program, which may return its own status, and prints a user's mistake as one message."""
    log_to_stderr()
    try:
        status = program(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has all it wants, as with `| head`.
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        print(escape_controls(f"tfner: {error_message(error)}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tfner: interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    return status or 0


def command_module(name: str) -> ModuleType:
    return importlib.import_module(f"tfner.cli.{COMMANDS[name]}.{name}")


def _dispatch(arguments: Sequence[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name == "--version":
        print(f"tfner {importlib.metadata.version('tfner')}")
    elif name in ("--help", "--helpfull", "-h", "help"):
        print("Named entity recognition and slot tagging.\n\nusage: tfner COMMAND [--flag=value ...]\n")
        for command in COMMANDS:
            print(f"  {command:10}{str(command_module(command).__doc__).splitlines()[0]}")
        print("\n`tfner COMMAND --help` lists a command's flags.")
    elif name not in COMMANDS:
        raise UserError(f"there is no command {quoted(name)}. Choose one of {', '.join(COMMANDS)}.")
    elif {"--help", "--helpfull", "-h"}.intersection(rest):
        _print_help(name, is_full="--helpfull" in rest)
    else:
        module = command_module(name)
        module.run(**flags.parse(module.FLAGS, f"tfner {name}", rest, owner=name))


def _print_help(name: str, *, is_full: bool) -> None:
    module = command_module(name)
    print(f"{str(module.__doc__).strip()}\n")
    if is_full or not hasattr(module, "COMMON"):
        print(flags.describe_by_group([flags.FLAGFILE, *module.FLAGS]))
    else:
        print(flags.describe(flag for flag in module.FLAGS if flag.name in module.COMMON.split()))
        print(f"\n`tfner {name} --helpfull` lists all {len(module.FLAGS)} flags.")
