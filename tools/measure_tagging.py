"""Times `tfner tag` and takes its peak memory, on a corpus's texts repeated to two sizes and on one text at the limit.

python tools/measure_tagging.py MODEL_DIR LABELLED_FILE
"""

import itertools
import sys
import tempfile
from pathlib import Path

from processes import run_tfner

import tfner
from tfner.tagging import MAX_CHARACTERS


def main(model_dir: str, corpus: str) -> None:
    texts = [record.text for record in tfner.read(corpus)]
    inputs = {f"{size:,} texts": list(itertools.islice(itertools.cycle(texts), size)) for size in (1, 10_000, 100_000)}
    inputs["one text at the limit"] = [" ".join(inputs["100,000 texts"])[:MAX_CHARACTERS]]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "texts.txt")
        for name, lines in inputs.items():
            file.write_text("\n".join(lines), encoding="utf-8")
            seconds, gigabytes = run_tfner("tag", f"--model_dir={model_dir}", f"--input={file}")
            words = sum(len(line.split()) for line in lines)
            print(f"{name:22} {words:10,} words {seconds:7.1f} s {gigabytes:6.2f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
