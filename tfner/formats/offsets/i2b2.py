"""The XML of i2b2's 2014 de-identification task: a note in <TEXT>, and a span in each child of <TAGS>."""

import re
from pathlib import Path
from xml.etree import ElementTree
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
    return to_records((_read_note(file, source) for file in source.files(".xml")), source)


def _read_note(path: Path, source: Source) -> Annotation:
    lines = list(read_lines(path, source.options.encoding))
    advice = other_xml(lines)
    if advice:
        raise UserError(f"{path}: this is {advice}.")
    content = "\n".join(lines).lstrip()
    parser = expat.ParserCreate()
    tree = ElementTree.TreeBuilder()
    line_of = {}

    def start(name: str, attributes: dict[str, str]) -> None:
        line_of[tree.start(name, attributes)] = parser.CurrentLineNumber

    def refuse_doctype(*_: object) -> None:
        if "<TEXT" not in content and not _MARK_AMID_TEXT.search(content):  # Removing it would not help.
            raise UserError(f"{path}:1: {_NO_OTHER_XML}")
        raise UserError(
            f"{path}:{parser.CurrentLineNumber}: XML with a DOCTYPE can expand without limit, so it is not read. "
            "Remove the DOCTYPE."
        )

    parser.StartElementHandler = start
    parser.EndElementHandler = tree.end
    parser.CharacterDataHandler = tree.data
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise UserError(f"{path}:{error.lineno}: not valid XML ({expat.ErrorString(error.code)}).") from None
    root = tree.close()
    texts = root.findall("TEXT")
    if len(texts) != 1:
        raise UserError(f"{path}:1: {_NO_OTHER_XML}")
    spans = []
    for element in root.iterfind("TAGS/*"):
        with expecting("i2b2", f"{path}:{line_of[element]}"):
            offsets = int(element.attrib["start"]), int(element.attrib["end"])
        spans.append(RawSpan(*offsets, element.get("TYPE", element.tag), element.get("text"), line=line_of[element]))
    labelled = spans if root.findall("TAGS") else None
    return Annotation("".join(texts[0].itertext()), labelled, f"{path}:1", source.name_of(path))
