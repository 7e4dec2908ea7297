"""Follows the memory of a process that keeps tagging batches of every size and length.

    python -m tools.memory.lengths MODEL_DIR FILE [--precision=int8] [--calls=1000]

Each call has up to eight texts of up to 400 words from FILE, and most are short. This needs Linux.
"""

import os
import random

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.processes import resident_bytes

_REPORTS, _MAX_TEXTS, _MAX_WORDS = 10, 8, 400


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("file")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--calls", type=int, default=1000)
    flags = parser.parse_args(arguments)
    words = [word for record in tfner.read(flags.file) for word in record.text.split()]
    tagger, draw = tfner.load(flags.model_dir, precision=flags.precision), random.Random(0)

    def up_to(limit: int) -> int:
        return round(limit ** draw.random())

    for call in range(1, flags.calls + 1):
        starts = [draw.randrange(len(words)) for _ in range(up_to(_MAX_TEXTS))]
        tagger.tag([" ".join(words[start : start + up_to(_MAX_WORDS)]) for start in starts])
        if call % max(flags.calls // _REPORTS, 1) == 0:
            print(f"{call:7,} calls {resident_bytes(os.getpid()) / 1e9:6.3f} GB", flush=True)


if __name__ == "__main__":
    run_tool(main)
