"""Checks exports against the TensorFlow and tensorflow-text that the pinned TF Serving is built from.

    python -m tools.checks.server_version FILE MODEL_DIR EXPORT_DIR/VERSION [MODEL_DIR EXPORT_DIR/VERSION ...]

That version must know every op in tests/serving/server_ops.txt. In it, each export must tag and redact the texts of
FILE, and some edge cases, as its model does in tfner.
"""

import contextlib
import subprocess
from pathlib import Path

import tfner
from tools.common.command_line import new_parser, run_tool
from tools.common.internals import SessionTagger, check_equal, check_redacts_alike, texts_to_check
from tools.peers.launch import CHECKOUT, python_of

_UNKNOWN_OPS = """
import sys, tensorflow, tensorflow_text
from tensorflow.python.framework import op_def_registry
sys.exit(" ".join(op for op in sys.argv[1:] if op_def_registry.get(op) is None) or 0)
"""


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("pairs", nargs="*", help="a model folder and the version that was exported from it, in turn")
    flags = parser.parse_args(arguments)
    if len(flags.pairs) % 2:
        parser.error("each MODEL_DIR needs its EXPORT_DIR/VERSION")
    python = str(python_of("serving"))
    ops = (CHECKOUT / "tests/serving/server_ops.txt").read_text().split("\n\n")[1].split()
    subprocess.run([python, "-c", _UNKNOWN_OPS, *ops], check=True)
    print(f"All {len(ops)} ops are known.")
    texts = [record.text for record in tfner.read(flags.file)]
    texts += [*texts_to_check(texts[0].split()), " ".join(" ".join(texts).split()[:5000])]
    for model_dir, version in zip(flags.pairs[::2], flags.pairs[1::2], strict=True):
        tagger = tfner.load(model_dir)
        expected = list(tagger.tag_records(map(tfner.Record, texts)))
        with contextlib.closing(SessionTagger(Path(version), python, "--thorough")) as session:
            served = list(session.tag_records(map(tfner.Record, texts)))
            redacted = [
                list(side.redact_records(map(tfner.Record, texts), style="pseudonym")) for side in (tagger, session)
            ]
        is_rounded = tagger.precision != "float32"
        check_redacts_alike(expected, *redacted, is_rounded=is_rounded)
        check_equal(expected, served, is_rounded=is_rounded)
        ours, theirs = (
            {(index, e.start, e.end, e.label): e.score for index, record in enumerate(side) for e in record.entities}
            for side in (expected, served)
        )
        gaps = [abs(ours[key] - theirs[key]) for key in ours.keys() & theirs.keys()]
        print(
            f"{version}: {len(gaps):,} of the {len(ours):,} entities in {len(texts):,} texts are the same, with scores "
            f"within {max(gaps):.1e}."
        )


if __name__ == "__main__":
    run_tool(main)
