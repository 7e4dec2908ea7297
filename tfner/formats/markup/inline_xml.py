"""Lines of text with entities as elements: <PER>Mira</PER>, <ENAMEX TYPE="PER">Mira</ENAMEX> or OpenNLP's marks.

Such files are seldom well-formed, so no XML parser reads them, and only character references are expanded.
"""

import html
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from tfner.core.messages import UserError, log, quoted
from tfner.corpus.records import Record
from tfner.corpus.schemes import UNTYPED
from tfner.formats.bad_records import parse_each
from tfner.formats.base import Source
from tfner.formats.markup import typed
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records
from tfner.formats.unknown import other_xml

_TAG = re.compile(r"<START(?::([^<>\s]+))?> ?| ?<END>|<(/?)([^\W\d][\w.:-]*)(\s[^<>]*?)?(/?)>|<[?!][^<>]*>")
_VALUE = r"""\s*=\s*(?:"([^"]+)"|'([^']+)'|([^\s"']+))"""
_TYPE = re.compile(rf"\s(?:type|label|category|categ|sem){_VALUE}", re.IGNORECASE)
_GENERIC = re.compile(r"span|mark|ne|ent|entity", re.IGNORECASE)  # These names are no types, so more attributes count.
_GENERIC_TYPE = re.compile(rf"\s(?:class|kind|tag|entity|data-entity){_VALUE}", re.IGNORECASE)
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_LAYOUT = re.compile(  # Elements that are never an entity: those of HTML, and those that corpora have around texts.
    r"a|b|i|u|em|strong|code|su[bp]|small|font|br|li|[ou]l|t[rdh]|table|h[1-6]|head|html|script|style|button"
    r"|(?i:p|s|div|doc|document|docno|docid|text|body|sent|sentence|seg|root|corpus|record|headline|hl)"
)


class _Element(NamedTuple):
    name: str
    label: str | None  # From an attribute.
    start: int
    end: int


class _Line(NamedTuple):
    text: str
    elements: list[_Element]
    unpaired: list[str]  # The names of tags that open or close on another line, if at all.


def detect(source: Source) -> bool:
    """Requires marks amid other text on one line in twenty, and on half of the lines that have elements."""
    if not any("</" in line or "<END>" in line for line in source.start) or typed.detect(source):
        return False
    if any("<!DOCTYPE" in line for line in source.start) or other_xml(source.start):
        return False
    lines = [_parse(line) for line in source.start]
    types = _types(lines)
    marked = sum(any(element.name in types for element in line.elements) for line in lines)
    others = sum(all(e.name not in types for e in found) for found in map(_candidates, lines) if found)
    return marked > 0 and 20 * marked >= sum(bool(line.text.strip()) for line in lines) and marked >= others


def read(source: Source) -> list[Record]:
    lines = [(f"{source.path}:{number}", _parse(line)) for number, line in enumerate(source.lines(), 1)]
    types = _types(line for _, line in lines)
    if not types:
        raise UserError(f"{source.path} has no mark such as <PER>Mira</PER> within a line. Change --format.")
    types |= _whole_line_types([line for _, line in lines])
    others = {element.name for _, line in lines for element in _candidates(line)} - types
    if others:
        log.info(f"{source.path}: took {quoted(sorted(others))} for layout, as none ever stands amid other text.")
    untyped = {each.name for _, line in lines for each in line.elements if each.name in types and not each.label}
    generic = sorted(filter(_GENERIC.fullmatch, untyped))
    if generic:
        log.warning(f'{source.path}: read the name of <{generic[0]}> as a type. To give another, add type="PER" to it.')
    texts = ((where, line) for where, line in lines if line.text.strip())
    return to_records(parse_each(texts, lambda line, where: _annotation(line, where, types)), source)


def _parse(line: str) -> _Line:
    text = ""
    done = 0
    elements = []
    unpaired = []
    opened: list[_Element] = []
    for tag in _TAG.finditer(line):
        text += _unescaped(line[done : tag.start()])
        done = tag.end()
        opennlp_label, slash, name, attributes, is_empty = tag.groups("")
        if is_empty or tag[0].startswith(("<?", "<!")):
            continue
        if slash or tag[0].endswith("<END>"):
            name = name or _OPENNLP
            if opened and opened[-1].name.casefold() == name.casefold():
                elements.append(opened.pop()._replace(end=len(text)))
            else:
                unpaired.append(name)
        elif not name:
            opened.append(_Element(_OPENNLP, opennlp_label or UNTYPED, len(text), 0))
        elif not _LAYOUT.fullmatch(name) and not attributes and _is_text(tag, line):
            text += tag[0]
            unpaired.append(name)
        else:
            found = _TYPE.search(attributes) or (_GENERIC.fullmatch(name) and _GENERIC_TYPE.search(attributes))
            opened.append(_Element(name, "".join(found.groups("")) if found else None, len(text), 0))
    return _Line(text + _unescaped(line[done:]), elements, unpaired + [element.name for element in opened])


_OPENNLP = "START"  # The name under which OpenNLP's marks count as elements.


def _is_text(tag: re.Match[str], line: str) -> bool:
    """Returns whether an opening tag is a word such as <unk>: one amid other text that the line never closes."""
    return f"</{tag[3].casefold()}" not in line.casefold() and not line.strip().startswith(tag[0])


def _unescaped(text: str) -> str:
    return _REFERENCE.sub(lambda found: html.unescape(found[0]), text)


def _candidates(line: _Line) -> list[_Element]:
    return [element for element in line.elements if not _LAYOUT.fullmatch(element.name)]


def _types(lines: Iterable[_Line]) -> set[str]:
    """Returns the names of the elements that mark entities: those that somewhere have unmarked words beside them."""
    types: set[str] = set()
    for line in lines:
        inner = [each for each in _candidates(line) if each.end - each.start < len(line.text.strip())]
        names = {element.name for element in inner}
        if names - types and any(map(str.strip, _outside(line.text, inner))):
            types |= names
    return types


def _outside(text: str, elements: Iterable[_Element]) -> Iterator[str]:
    done = 0
    for element in sorted(elements, key=lambda element: element.start):
        yield text[done : element.start]
        done = max(done, element.end)
    yield text[done:]


def _whole_line_types(lines: Sequence[_Line]) -> set[str]:
    """Returns the elements that look like types, by their capitals or an attribute, and never hold another."""
    found = [_candidates(line) for line in lines]
    outer = {b.name for elements in found for a, b in itertools.pairwise(elements) if b.start <= a.start}
    return {each.name for elements in found for each in elements if each.label or each.name.isupper()} - outer


def _annotation(line: _Line, where: str, types: Collection[str]) -> Annotation:
    for name in line.unpaired:
        if name in types:
            raise UserError(f"{where}: <{name}> does not open and close on this line. Put each entity on one line.")
    text = line.text.strip()
    indent = len(line.text) - len(line.text.lstrip())
    spans = [
        RawSpan(max(each.start - indent, 0), min(max(each.end - indent, 0), len(text)), each.label or each.name)
        for each in _candidates(line)
        if each.name in types
    ]
    return Annotation(text, [span for span in spans if span.start <= span.end], where)
