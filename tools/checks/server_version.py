"""Checks exports in the TensorFlow and tensorflow-text that the pinned TF Serving is built from, without ICU's data.

    python -m tools.checks.server_version FILE MODEL_DIR EXPORT_DIR/VERSION [MODEL_DIR EXPORT_DIR/VERSION ...]

That version must have a CPU kernel for every op in tests/exporting/server_ops.txt. In it, each export must warm up, and
tag and redact the texts of FILE and some edge cases as its model does in tfner.
"""

import contextlib
import mmap
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

import tfner
from tfner.exporting.sample_texts import texts_to_check
from tfner.exporting.verify import SessionTagger, check_equal, check_redacts_alike
from tools.common.command_line import new_parser, run_tool
from tools.peers.launch import CHECKOUT, python_of

_CHECK_OPS = """
import sys, tensorflow as tf, tensorflow_text
from tensorflow.python.framework.kernels import get_registered_kernels_for_op as kernels
missing = [op for op in sys.argv[1:] if not any(k.device_type in ("CPU", "DEFAULT") for k in kernels(op).kernel)]
try:
    tensorflow_text.case_fold_utf8(["a"])
    sys.exit("ICU's data is not hidden.")
except tf.errors.InternalError:
    sys.exit(" ".join(missing) or 0)
"""


def hide_icu_data(libraries: Iterable[Path]) -> None:
    """Renames the ICU data files that are linked into these shared libraries. TF Serving is built without them."""
    for library in libraries:
        with library.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            for start in [match.start() for match in re.finditer(rb"icudt\d\dl/", content)]:
                content[start : start + 5] = b"_____"


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("pairs", nargs="*", help="a model folder and the version that was exported from it, in turn")
    flags = parser.parse_args(arguments)
    if len(flags.pairs) % 2:
        parser.error("each MODEL_DIR needs its EXPORT_DIR/VERSION")
    python = python_of("serving")
    (packages,) = python.parents[1].glob("lib/*/site-packages")
    hide_icu_data([*packages.glob("tensorflow_text/**/*.so"), packages / "tensorflow/libtensorflow_cc.so.2"])
    ops = (CHECKOUT / "tests/exporting/server_ops.txt").read_text().split("\n\n")[1].split()
    subprocess.run([python, "-c", _CHECK_OPS, *ops], check=True, env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"})
    print(f"All {len(ops)} ops have a kernel.")
    texts = [record.text for record in tfner.read(flags.file)]
    texts += [*texts_to_check(texts[0].split()), " ".join(" ".join(texts).split()[:5000])]
    for model_dir, version in zip(flags.pairs[::2], flags.pairs[1::2], strict=True):
        with contextlib.closing(SessionTagger(Path(version), str(python), passes=())) as session:
            print(f"{version}: {_compare(tfner.load(model_dir), session, list(map(tfner.Record, texts)))}")


def _compare(tagger: tfner.Tagger, session: SessionTagger, records: list[tfner.Record]) -> str:
    tagger.network.encoder.prepare_export()  # In int8, another kernel would round otherwise.
    tagger.warns_of_unread = session.warns_of_unread = False
    is_quantised = tagger.precision != "float32"
    tagged = [list(side.tag_records(records)) for side in (tagger, session)]
    check_equal(*tagged, is_quantised=is_quantised)
    redacted = [list(side.redact_records(records, style="pseudonym")) for side in (tagger, session)]
    check_redacts_alike(records, *redacted, is_quantised=is_quantised)
    ours, theirs = (
        {(index, e.start, e.end, e.label): e.score for index, record in enumerate(side) for e in record.entities}
        for side in tagged
    )
    gaps = [abs(ours[key] - theirs[key]) for key in ours.keys() & theirs.keys()]
    return (
        f"{len(gaps):,} of the {len(ours):,} entities in {len(records):,} texts are the same, with scores within "
        f"{max(gaps):.1e}."
    )


if __name__ == "__main__":
    run_tool(main)
