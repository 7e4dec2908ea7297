"""The XML of i2b2's 2014 de-identification task: a note in <TEXT>, and a span in each child of <TAGS>."""

import re
from pathlib import Path
from xml.parsers import expat

from tfner.core.files import files_in, read_lines, suffix_of
from tfner.core.messages import UserError
from tfner.corpus.records import Record
from tfner.formats.bad_records import expecting
from tfner.formats.base import Source
from tfner.formats.containers.json_files import list_json_files
from tfner.formats.offsets.to_records import Annotation, RawSpan, to_records
from tfner.formats.unknown import other_xml

_NO_OTHER_XML = (
    "this XML has neither i2b2's one <TEXT> below the root, with the spans in <TAGS>, "
    "nor marks within lines of text, as in <PER>Mira</PER> left. tfner reads no other XML."
)
_MARK_AMID_TEXT = re.compile(r"</\w+> *[^<\s]|[^>\s] *<\w")
_START = re.compile(r"\s*<(\?xml\s+version|!DOCTYPE\s+\w+\s*\[|deIdi2b2\b)")


def detect_folder(path: Path) -> bool:
    return path.is_dir() and not list_json_files(path) and bool(files_in(path, ".xml"))


def detect(source: Source) -> bool:
    if _START.match(source.first_line):
        return True
    return source.first_line.lstrip().startswith("<") and bool(
        suffix_of(source.path) == ".xml" or other_xml(source.start)
    )


def is_certain(source: Source) -> bool:
    return any("<TEXT" in line for line in source.start)


def read(source: Source) -> list[Record]:
    files = source.files(".xml")
    return to_records((_read_note(file, source.options.encoding, source.name_of(file)) for file in files), source)


def _read_note(path: Path, encoding: str, name: str) -> Annotation:
    lines = list(read_lines(path, encoding))
    advice = other_xml(lines)
    if advice:
        raise UserError(f"{path}: this is {advice}.")
    content = "\n".join(lines).lstrip()
    parser = expat.ParserCreate()
    open_elements: list[str] = []
    seen: list[str] = []
    parts: list[str] = []
    spans: list[RawSpan] = []

    def start(element: str, attributes: dict[str, str]) -> None:
        if open_elements[1:] == ["TAGS"]:
            with expecting("i2b2", f"{path}:{parser.CurrentLineNumber}"):
                offsets = int(attributes["start"]), int(attributes["end"])
            label = attributes.get("TYPE", element)
            spans.append(RawSpan(*offsets, label, attributes.get("text"), line=parser.CurrentLineNumber))
        if len(open_elements) == 1:
            seen.append(element)
        open_elements.append(element)
        if len(open_elements) > 20:
            raise UserError(f"{path}:{parser.CurrentLineNumber}: this is nested too deep for an i2b2 note.")

    def refuse_doctype(*_: object) -> None:
        if "<TEXT" not in content and not _MARK_AMID_TEXT.search(content):  # Removing it would not help.
            raise UserError(f"{path}:1: {_NO_OTHER_XML}")
        raise UserError(
            f"{path}:{parser.CurrentLineNumber}: XML with a DOCTYPE can expand without limit, so it is not read. "
            "Remove the DOCTYPE."
        )

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda data: parts.append(data) if open_elements[1:] == ["TEXT"] else None
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise UserError(f"{path}:{error.lineno}: not valid XML ({expat.ErrorString(error.code)}).") from None
    if seen.count("TEXT") != 1:
        raise UserError(f"{path}:1: {_NO_OTHER_XML}")
    return Annotation("".join(parts), spans if "TAGS" in seen else None, f"{path}:1", name)
