"""Recognises Markdown's code fences, which stay around data that was copied from a chat or a web page."""

import re

_FENCE = re.compile(r"```\w*\s*")


def is_fence(line: str) -> bool:
    return _FENCE.fullmatch(line) is not None
