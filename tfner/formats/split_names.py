"""Refuses to read a folder or a zip as one set if its files are named as different splits, such as train and test."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tfner.core.messages import UserError, printable
from tfner.corpus.records import Record
from tfner.formats.containers import arrow_files
from tfner.formats.containers.json_files import is_zip

_SPLITS = {
    **dict.fromkeys(("train", "training", "trainset", "traindata"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "devset", "testa", "eval", "evaluation"), "dev"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "valset", "validset"), "dev"),
    **dict.fromkeys(("test", "testing", "testset", "testdata", "testb", "holdout", "heldout"), "test"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SHARD = re.compile(r"(\w+)-\d{5}-of-\d{5}")  # The Hugging Face hub names a file after its split, whatever that is.
_LINE = re.compile(r":\d+( \([^:]*\))?$")


def of_one_split(records: Iterable[Record], path: Path) -> Iterator[Record]:
    """Yields the records that were read from `path`, and raises if they came from several splits."""
    if not (path.is_dir() or is_zip(path)):
        yield from records
    elif arrow_files.holds_table(path):
        _refuse_several_splits(arrow_files.list_parts(path), path)
        yield from records
    else:  # Only the reader knows which of the files are its own.
        files = set()
        for record in records:
            files.add(_LINE.sub("", record.where))
            yield record
        _refuse_several_splits(sorted(map(Path, files)), path)


def _refuse_several_splits(files: Collection[Path], path: Path) -> None:
    """A few documents among many may have such words in their titles, so those count only if most files have one."""
    named = [found for file in files if file.is_relative_to(path) and (found := _split_of(file, path))]
    if 2 * len(named) <= len(files):
        named = [(split, place) for split, place in named if place.name.partition(".")[0].lower() in _SPLITS]
    places: dict[str, Path] = {}
    for split, place in named:
        places.setdefault(split, place)
    if len(places) > 1:
        splits = ", ".join(f"{split} ({printable(str(place))})" for split, place in sorted(places.items()))
        raise UserError(
            f"{path} holds several splits of a dataset: {splits}. Name the file or the folder of one split. "
            "If a split has several files, move them into a folder of their own."
        )


def _split_of(file: Path, folder: Path) -> tuple[str, Path] | None:
    """Returns a file's split, and the file or the outermost folder below `folder` whose name gives it."""
    place = folder
    for name in file.relative_to(folder).parts:
        place /= name
        words = [word.lower() for word in _WORD.findall(name)]
        splits = {_SPLITS[word] for word in words if word in _SPLITS}
        if shard := _SHARD.match(name):
            return shard[1], place
        if len(splits) == 1:  # A name such as train_test_split says nothing.
            return splits.pop(), place
    return None
