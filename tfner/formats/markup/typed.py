"""Examples typed by hand: [Mira](PER) visits [Oslo](LOC)."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from tfner.core.files import NotTextError, read_lines, walk
from tfner.core.messages import UserError, log, quoted
from tfner.corpus.alignment import new_entity, tidy_spans
from tfner.corpus.highlight import segments
from tfner.corpus.records import Record
from tfner.formats.base import Source, Target
from tfner.formats.markup.typed_lines import FENCE, LINE_END, as_lines, check_fences, is_fence, split_examples
from tfner.formats.tokens.conll_layout import looks_like_columns

_LABEL = r"\w[\w .&/-]{0,99}"  # No colon, so a Markdown link to a URL is not a mark.
_MARK = re.compile(rf"\[((?:\\[\s\S]|[^][\\])*)\]\( ?({_LABEL})\)")
_PART = re.compile(rf"\\.|{_MARK.pattern}")
_ESCAPE = re.compile(rf"\\([][(){{}}<>（）\\*-]|{FENCE})")
_SPECIAL = re.compile(rf"[][(){{<（\\]|^[*-](?= )|{FENCE}")
_NAME = r"[^\W\d][\w .&/-]{0,99}"  # A type that is not a number, which rules out footnotes.
_NEAR_MISSES = (  # These are refused whatever the type.
    r"\]\((?!\w+://|mailto:)|\][{（]|\]\w+\)",  # [Mira](PER, [Mira]{PER} and [Mira]PER)
    rf"\[(?!sic\]|[\d.…]+\])[^][]+\] +\( ?{_NAME}\)|\] +\([A-Z_]{{2,}}\)",  # [Mira] (PER)
    rf"\[[^][|]+\| ?{_NAME}\]",  # [Mira|PER]
    rf"\)\[{_NAME}\]|[}}】］][(（]{_NAME}[)）]",  # (Mira)[PER] and {Mira}(PER)
    r"\]\[[A-Z_]{2,}\]|\)\([A-Z_]{2,}\)|\] ?[:=] ?[A-Z_]{2,}$",  # [Mira][PER], (Mira)(PER) and [Mira]: PER
)
_NEAR_MISSES_OF_A_TYPE = (  # These are refused for a type that the file has.
    r"[([{<] ?TYPE ?[])}>]",  # Mira (PER) and <PER>Mira</PER>
    r"\[[^][]+[:/,= ] ?TYPE\]|\[TYPE[:/,=| ][^][]+\]",  # [Mira:PER] and [PER Mira]
    r"\](?: ?[:=/_-] ?)?TYPE\b",  # [Mira]PER and [Mira]: PER
)
_LINK_TARGET = re.compile(  # A file, a site or the number of a clause.
    r".*\.(?i:pdf|html?|md|rst|txt|docx?|xlsx?|pptx?|csv|json|xml|ya?ml|zip|png|jpe?g|gif|svg|py|js|php|aspx?)"
    r"|www\..*|.*\.(?:com|org|net|edu|gov|io)(?:/.*)?|.*/|README|LICEN[CS]E|CHANGELOG|CONTRIBUTING"
    r"|[a-z]|[ivx]{2,4}|[\d.]+[a-z]?"
)
_MAX_ERRORS_SHOWN = 10
_Place = tuple[object, int]  # The file of an example, and the number of its first line.


def detect(source: Source) -> bool:
    """Requires a fence or a mark on one line in twenty, as a long column file may have a word that looks like one."""
    start = "\n".join(source.start)
    marked = len({start.rfind("\n", 0, mark.end()) for mark in _MARK.finditer(start)}) if "](" in start else 0
    is_enough = 20 * marked >= len(source.start) or any(map(is_fence, source.start))
    return marked > 0 and is_enough and not looks_like_columns(source.start)


def is_certain(source: Source) -> bool:
    examples = split_examples((line + "\n" for line in source.start), _PART)
    return not _errors({("", number): example for number, example in examples.items()}, ())


def read(source: Source) -> list[Record]:
    lines = list(source.lines(keep_ends=True))
    check_fences(lines, source.path)
    examples = split_examples(lines, _PART)
    return _records({(source.path, number): example for number, example in examples.items()}, source)


def read_strings(examples: Iterable[str], source: Source) -> list[Record]:
    """Reads each of a caller's strings as one example."""
    return _records({(source.path, number): example for number, example in enumerate(examples, 1)}, source)


def read_documents(source: Source) -> list[Record]:
    """Reads a file, or each file of a folder, as one example."""
    examples: dict[_Place, str] = {}
    for path, reason in walk(source.path) if source.path.is_dir() else [(source.path, None)]:
        try:
            if reason:
                log.warning(f"{path}: left out, as {reason}.")
            else:
                examples[path, 1] = "\n".join(read_lines(path, source.options.encoding))
        except NotTextError as error:
            if path == source.path:
                raise
            log.warning(f"Left out {error}")
    records = _records({place: example for place, example in examples.items() if example.strip()}, source)
    if records and not any(record.entities for record in records):
        raise UserError(f"{source.path} has no mark such as [Mira](PER). Add some, or leave --format=document out.")
    return records


def _records(examples: Mapping[_Place, str], source: Source) -> list[Record]:
    """Refuses a mistyped mark, as its text would pass for a negative example."""
    errors = _errors(examples, source.options.labels)
    if len(errors) > _MAX_ERRORS_SHOWN:
        errors[_MAX_ERRORS_SHOWN:] = [f"and {len(errors) - _MAX_ERRORS_SHOWN:,} more."]
    if errors:
        raise UserError("\n".join(errors))
    return tidy_spans((_record(example, *place) for place, example in examples.items()), source.path)


def _record(example: str, name: object, number: int) -> Record:
    text = ""
    entities = []
    lines = []
    done = 0
    for mark, line in _marks(example, number):
        text += _unescaped(example[done : mark.start()])
        start = len(text)
        text += _unescaped(mark[1])
        entities.append(new_entity(text, start, len(text), mark[2]))
        lines.append((start, line))
        done = mark.end()
    return Record(text + _unescaped(example[done:]), tuple(entities), where=f"{name}:{number}", lines=tuple(lines))


def _marks(example: str, number: int) -> Iterator[tuple[re.Match[str], int]]:
    """Yields each mark with the number of its line, given that of the example's first."""
    done = 0
    for part in _PART.finditer(example):
        if part[2]:
            number += len(LINE_END.findall(example, done, part.start()))
            done = part.start()
            yield part, number


def _errors(examples: Mapping[_Place, str], confirmed: Collection[str]) -> list[str]:
    """Returns a message for each line with a mistyped mark, or with a link whose target is not `confirmed`."""
    marks = {place: list(_marks(example, place[1])) for place, example in examples.items()}
    types = Counter(mark[2].strip() for found in marks.values() for mark, _ in found)
    links = {label for label in types if label not in confirmed and _is_link(label, types)}
    known = "|".join(map(re.escape, types.keys() - links)) or "(?!)"
    patterns = (pattern.replace("TYPE", f"(?:{known})") for pattern in _NEAR_MISSES_OF_A_TYPE)
    near_miss = re.compile("|".join([*_NEAR_MISSES, *patterns]))
    errors = []
    for (name, first), example in examples.items():
        link_on = {number: mark for mark, number in reversed(marks[name, first]) if mark[2].strip() in links}
        lines = LINE_END.split(example)
        unmarked = _PART.sub(lambda part: " \0 " + "\n" * part[0].count("\n"), "\n".join(lines)).split("\n")
        for number, (line, rest) in enumerate(zip(lines, unmarked, strict=True), first):
            link = link_on.get(number)
            if link:
                errors.append(
                    f"{name}:{number}: {quoted(link[0])} looks like a link or a reference, and not an entity. "
                    "If it is text, put a backslash before each of its brackets. "
                    f"If it is a type, add --labels={link[2].strip()}."
                )
            elif near_miss.search(rest):
                errors.append(
                    f"{name}:{number}: {quoted(line)} has a broken mark. Write [Mira](PER) with no mark inside it, "
                    "and put a backslash before a bracket that is text."
                )
    return errors


def _is_link(label: str, types: Mapping[str, int]) -> bool:
    """Returns whether a type looks like a link. A path such as person/artist does only if it is the only one."""
    is_lone_path = "/" in label and not label.isupper() and sum(n for other, n in types.items() if "/" in other) == 1
    return is_lone_path or _LINK_TARGET.fullmatch(label) is not None


def write(records: Iterable[Record], target: Target) -> None:
    for record in records:
        if record.entities is None:
            raise UserError(f"{record.where}: the text has no labels, so it cannot be a typed example. Use --to=jsonl.")
        example = ""
        for part, entity in segments(record.text, record.entities):
            if entity and not re.fullmatch(_LABEL, entity.label):
                raise UserError(f"{record.where}: the type {quoted(entity.label)} cannot be typed. Use --to=jsonl.")
            part = _SPECIAL.sub(r"\\\g<0>", part)
            example += f"[{part}]({entity.label})" if entity else part
        target.file.write(as_lines(example))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1", text)
