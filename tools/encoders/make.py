"""Makes the packaged encoders, on a CPU or a GPU. The same command resumes a run that was stopped.

    python -m tools.encoders.make DATA START WORK_DIR [--encoders=default,small,multilingual] [--steps=N]
                                  [--narrow_sizes=N,N,...] [--merge_after=N]

DATA is the data folder, and START a folder with the adapters to start from. The new ones are written to WORK_DIR,
beside the prepared corpora and the checkpoints. `default` is first slimmed to the two sizes. With --steps=0 that is
all, which shows in minutes what a size loses. `small` learns from the new `default`, so it comes after that.
"""

import json
import pickle
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tfner
from tfner.core.files import checksum, json_checksum
from tfner.core.outputs import atomic_write
from tfner.core.process import start_tensorflow
from tfner.models.encoders.kinds import encoder_kind
from tfner.pretrained.hugging_face import open_base
from tfner.pretrained.packaged import NAME_ENCODER, read_adapter, write_adapter
from tfner.pretrained.source import open_adapted
from tfner.pretrained.type_names import NameVectors
from tools.common.command_line import new_parser, run_tool
from tools.common.wikipedia import BROADER_FILE
from tools.encoders.corpora import Corpus, read_corpora
from tools.encoders.generate import TEXTS
from tools.encoders.schedules import MERGE_AFTER, NARROW_SIZES, SCHEDULES, Schedule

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


def make(
    name: str, schedule: Schedule, sizes: dict[str, Any], start: Path, work: Path, prepared: tuple[list[Corpus], Any]
) -> None:
    """Writes NAME.safetensors in the work folder. With `sizes`, the encoder is slimmed first."""
    import tensorflow as tf

    from tfner.training.names.objective import Reader
    from tools.encoders.slimming import slim
    from tools.encoders.train import Student, train

    corpora = [corpus for corpus in prepared[0] if corpus.source not in schedule.leave_out]
    file = start / f"{name}.safetensors"
    origin = {"start": checksum(file)} | sizes
    if sizes:
        slimmed = work / f"{name}-slim" / "adapter.safetensors"
        check_same_run(slimmed.parent, origin)
        if not slimmed.exists():
            rows = sample_words(corpora, _SLIMMING_WORDS)
            write_adapter(slim(open_adapted(name, file), read_adapter(file), rows, **sizes), slimmed)
        file = slimmed
    parts = read_adapter(file)
    if schedule.steps:
        teacher = None
        if schedule.teacher:
            teacher_file = (start if schedule.teacher == name else work) / f"{schedule.teacher}.safetensors"
            if not teacher_file.exists():
                raise tfner.UserError(f"{name} learns from {teacher_file}. Make {schedule.teacher} first.")
            origin["teacher_file"] = checksum(teacher_file)
            precision = "float32" if tf.config.get_visible_devices("GPU") else "int8"
            teacher = Reader.open(open_adapted(schedule.teacher, teacher_file), precision)
        check_same_run(work / name, schedule._asdict() | origin)
        student = Student(open_adapted(name, file), schedule)
        train(student, teacher, schedule, corpora, prepared[1], work / name)
        parts = student.adapter(parts)
    write_adapter(parts, work / f"{name}.safetensors")


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    for name in ("data", "start", "work_dir"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--encoders", default=",".join(SCHEDULES))
    parser.add_argument("--steps", type=int, help="in place of each encoder's own number")
    parser.add_argument("--narrow_sizes", default=NARROW_SIZES, help="of the last feed-forward layers")
    parser.add_argument("--merge_after", type=int, default=MERGE_AFTER)
    flags = parser.parse_args(arguments)
    if unknown := set(flags.encoders.split(",")) - SCHEDULES.keys():
        parser.error(f"--encoders has {', '.join(sorted(unknown))}; choose from {', '.join(SCHEDULES)}")
    if flags.start.resolve() == flags.work_dir.resolve():
        parser.error("WORK_DIR must not be START, whose files it would replace")
    narrow_sizes = [int(size) for size in flags.narrow_sizes.split(",") if size]
    slim_sizes = {"narrow_sizes": narrow_sizes, "merge_after": flags.merge_after}
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    start_tensorflow(encoder_kind("default").training_environment)
    prepared = prepare(flags.data, flags.work_dir)
    for name in flags.encoders.split(","):
        schedule = SCHEDULES[name] if flags.steps is None else SCHEDULES[name]._replace(steps=flags.steps)
        sizes = slim_sizes if name == "default" else {}
        make(name, schedule, sizes, flags.start, flags.work_dir, prepared)


if __name__ == "__main__":
    run_tool(main)
