"""Parses a tool's arguments, and reports a user's mistake without a traceback."""

import argparse
import logging
import sys
from collections.abc import Callable

import tfner
from tfner.core.messages import log_to_stderr


def new_parser(docstring: str, *, passes_flags_on: bool = False) -> argparse.ArgumentParser:
    """Returns a parser whose help is the tool's docstring. One that passes flags on to tfner allows no abbreviation."""
    formatter = argparse.RawDescriptionHelpFormatter
    return argparse.ArgumentParser(description=docstring, formatter_class=formatter, allow_abbrev=not passes_flags_on)


def run_tool(main: Callable[[list[str]], None], log_level: int = logging.INFO) -> None:
    """Calls `main` with the command line's arguments, and prints tfner's messages while it runs."""
    log_to_stderr(log_level)
    try:
        main(sys.argv[1:])
    except tfner.UserError as error:
        sys.exit(str(error))
