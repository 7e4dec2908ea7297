"""Refuses to read a folder or a zip as one set if its files are named as different splits, such as train and test."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tfner.core.messages import UserError, listed
from tfner.corpus.records import Record
from tfner.formats.containers import arrow_files
from tfner.formats.containers.json_files import is_zip

_SPLITS = {  # The words that name each split.
    "train": re.compile("train(ing|set|data)?"),
    "dev": re.compile("dev(el|elopment|set)?|testa|eval(uation)?|val(id|idate|idation|set|idset)?"),
    "test": re.compile("test(ing|set|data|b)?|h[eo]ldout"),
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
    named = list(filter(None, (_split_of(file, path) for file in files if file.is_relative_to(path))))
    places: dict[str, Path] = {}
    for split, place in named:
        if 2 * len(named) > len(files) or _splits_among([place.name.partition(".")[0]]):
            places.setdefault(split, place)
    if len(places) > 1:
        splits = listed(f"{split} ({place})" for split, place in places.items())
        raise UserError(
            f"{path} holds several splits of a dataset: {splits}. Name the file or the folder of one split. "
            "If a split has several files, move them into a folder of their own."
        )


def _split_of(file: Path, folder: Path) -> tuple[str, Path] | None:
    """Returns a file's split, and the file or the outermost folder below `folder` whose name gives it."""
    place = folder
    for name in file.relative_to(folder).parts:
        place /= name
        shard = _SHARD.match(name)
        splits = {shard[1]} if shard else _splits_among(_WORD.findall(name))
        if len(splits) == 1:  # A name such as train_test_split says nothing.
            return splits.pop(), place
    return None


def _splits_among(words: Iterable[str]) -> set[str]:
    return {split for word in words for split, pattern in _SPLITS.items() if pattern.fullmatch(word.lower())}
