"""Makes the packaged encoders, on a CPU or a GPU. The same command resumes a run that was stopped.

    python -m tools.encoders.make DATA START WORK_DIR [--encoders=default,small,multilingual] [--steps=N]
                                  [--narrow_sizes=N,N,...] [--merge_after=N]

DATA is the data folder, and START a folder with the adapters to start from. The new ones are written to WORK_DIR,
beside the prepared corpora and the checkpoints. `default` gets its names' head from a slim encoder of the two sizes,
which is written as slim.safetensors and can take its place. With --steps=0 that is only slimmed, which shows in minutes
what a size loses. `small` learns from the slim encoder, so it comes after `default`.
"""

import json
import pickle
import random
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import tfner
from tfner.core.files import checksum, json_checksum
from tfner.core.outputs import atomic_write
from tfner.core.process import start_tensorflow
from tfner.models.encoders.kinds import encoder_kind
from tfner.pretrained.hugging_face import open_base
from tfner.pretrained.packaged import NAME_ENCODER, PACKAGED, read_adapter, write_adapter
from tfner.pretrained.source import open_adapted
from tfner.pretrained.type_names import PREFIX, NameVectors
from tools.common.command_line import new_parser, run_tool
from tools.common.wikipedia import BROADER_FILE
from tools.encoders.corpora import Corpus, read_corpora
from tools.encoders.generate import TEXTS
from tools.encoders.schedules import DRAFT_SIZES, MERGE_AFTER, NEW_HEAD_SHARE, SCHEDULES, SLIM_SIZES, Schedule

if TYPE_CHECKING:
    from tfner.training.names.objective import Reader

_SLIMMING_WORDS = 26_000
_FOLDERS = ("pretrain", "open", "named", "unseen")  # Of the data folder.


def prepare(data: Path, work: Path) -> tuple[list[Corpus], NameVectors]:
    """Returns the corpora and the vectors of their names, which the work folder keeps."""
    from tfner.models.name_vectors import NameEncoder

    inputs = [*TEXTS.iterdir(), BROADER_FILE, *(file for name in _FOLDERS for file in data.glob(f"{name}/*"))]
    check_same_run(work, {"data": json_checksum(sorted(map(checksum, inputs)))})
    file = work / "corpora.pickle"
    if not file.exists():
        corpora = read_corpora(data)
        vectors = NameEncoder(open_base(NAME_ENCODER)).embed(set().union(*(c.labels.texts() for c in corpora)))
        with atomic_write(file, "wb") as output:
            pickle.dump((corpora, vectors), output)
        examples = sum(len(corpus.examples) for corpus in corpora)
        print(f"{examples:,} examples, {len(corpora)} label sets, {len(vectors.rows):,} names and values.", flush=True)
        return corpora, vectors
    return pickle.loads(file.read_bytes())


def sample_words(corpora: Sequence[Corpus], words: int) -> list[list[str]]:
    """Returns sentences with about so many words, from each corpus by its share."""
    draws = random.Random(0)
    shares = [corpus.share for corpus in corpora]
    rows = []
    while words > 0:
        rows.append(draws.choice(draws.choices(corpora, shares)[0].examples).words)
        words -= len(rows[-1])
    return rows


def check_same_run(folder: Path, settings: dict[str, Any]) -> None:
    """Notes a new run's settings, and refuses to resume one with others."""
    file = folder / "settings.json"
    settings = json.loads(json.dumps(settings))
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))
    if changed := [name for name, value in json.loads(file.read_text()).items() if settings.get(name) != value]:
        raise tfner.UserError(f"{folder} holds a run with another {', '.join(changed)}. Delete it to start again.")


class Maker(NamedTuple):
    """Makes adapters in the `work` folder, from those in `start`."""

    start: Path
    work: Path
    corpora: list[Corpus]
    vectors: NameVectors

    def make(self, name: str, output: str, schedule: Schedule, sizes: dict[str, Any], head: Path | None = None) -> Path:
        """Writes OUTPUT.safetensors from the encoder `name`, slimmed to any `sizes`, with the names' head of `head`."""
        from tools.encoders.train import Student, train

        corpora = [corpus for corpus in self.corpora if corpus.source not in schedule.leave_out]
        file = self.start / f"{name}.safetensors"
        origin = {"start": checksum(file)} | sizes
        if sizes:
            file = self._slimmed(name, self.work / f"{output}-slim", corpora, origin, sizes)
        parts = read_adapter(file)
        if schedule.steps:
            source = open_adapted(name, file)
            if head:
                origin["head"] = checksum(head)
                source = source._replace(names_head=open_adapted(name, head).names_head)
            teacher = None
            if schedule.teacher:
                files = {"start": self.start / "default.safetensors", "slim": self.work / "slim.safetensors"}
                teacher_file = files[schedule.teacher]
                teacher = _open_teacher(teacher_file)
                origin["teacher_file"] = checksum(teacher_file)
            check_same_run(self.work / output, schedule._asdict() | origin)
            student = Student(source, schedule)
            train(student, teacher, schedule, corpora, self.vectors, self.work / output)
            parts = student.adapter(parts)
        write_adapter(parts, self.work / f"{output}.safetensors")
        return self.work / f"{output}.safetensors"

    def _slimmed(
        self, name: str, folder: Path, corpora: Sequence[Corpus], origin: dict[str, Any], sizes: dict[str, Any]
    ) -> Path:
        from tools.encoders.slimming import slim

        check_same_run(folder, origin)
        file = self.start / f"{name}.safetensors"
        slimmed = folder / "adapter.safetensors"
        if not slimmed.exists():
            rows = sample_words(corpora, _SLIMMING_WORDS)
            write_adapter(slim(open_adapted(name, file), read_adapter(file), rows, **sizes), slimmed)
        return slimmed


def with_new_head(file: Path, other: Path) -> dict[str, np.ndarray]:
    """Returns the adapter in `file`, with its names' head moved most of the way to that of the `other`."""
    parts = read_adapter(file)
    new = read_adapter(other, PREFIX)
    return parts | {name: NEW_HEAD_SHARE * new[name] + (1 - NEW_HEAD_SHARE) * parts[name] for name in new}


def _open_teacher(file: Path) -> "Reader":
    import tensorflow as tf

    from tfner.training.names.objective import Reader

    if not file.exists():
        raise tfner.UserError(f"The teacher {file} is missing. Make default first.")
    return Reader.open(open_adapted("default", file), "float32" if tf.config.get_visible_devices("GPU") else "int8")


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    for name in ("data", "start", "work_dir"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--encoders", default=",".join(PACKAGED))
    parser.add_argument("--steps", type=int, help="in place of each run's own number")
    parser.add_argument("--narrow_sizes", default=SLIM_SIZES, help="of the last feed-forward layers")
    parser.add_argument("--merge_after", type=int, default=MERGE_AFTER)
    flags = parser.parse_args(arguments)
    if unknown := set(flags.encoders.split(",")) - PACKAGED.keys():
        parser.error(f"--encoders has {', '.join(sorted(unknown))}; choose from {', '.join(PACKAGED)}")
    if flags.start.resolve() == flags.work_dir.resolve():
        parser.error("WORK_DIR must not be START, whose files it would replace")
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    start_tensorflow(encoder_kind("default").training_environment)
    maker = Maker(flags.start, flags.work_dir, *prepare(flags.data, flags.work_dir))

    def sizes(narrow_sizes: str) -> dict[str, Any]:
        return {
            "narrow_sizes": [int(size) for size in narrow_sizes.split(",") if size],
            "merge_after": flags.merge_after,
        }

    schedules = {run: own if flags.steps is None else own._replace(steps=flags.steps) for run, own in SCHEDULES.items()}
    for name in flags.encoders.split(","):
        if name == "default":
            draft = maker.make(name, "draft", schedules["draft"], sizes(DRAFT_SIZES)) if flags.steps != 0 else None
            slim = maker.make(name, "slim", schedules["slim"], sizes(flags.narrow_sizes), draft)
            file = f"{name}.safetensors"
            write_adapter(with_new_head(flags.start / file, slim), flags.work_dir / file)
        else:
            maker.make(name, name, schedules[name], {})


if __name__ == "__main__":
    run_tool(main)
