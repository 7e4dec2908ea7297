"""Reads the labels of a token classifier, in whichever scheme and spelling they are."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from tfner.core.messages import UserError, listed, log, quoted
from tfner.corpus.schemes import OUTSIDE, UNTYPED

_FORMS = (  # B-PER or B, and PER-B.
    re.compile(r"(?P<prefix>[BIESLUM])(?:[-_](?P<type>\S.*))?", re.IGNORECASE),
    re.compile(r"(?P<type>.*\S)[-_](?P<prefix>[BIESLUM])", re.IGNORECASE),
)
_SYNONYMS = str.maketrans("LUM", "ESI")  # The prefixes of BILOU and BMES, as IOBES has them.
_OUTSIDE = re.compile(r"[Oo0]|(?i:outside)")
_UNNAMED = re.compile(r"LABEL_\d+")  # What transformers saves if it was given no names.
_FOR_SUBWORDS = re.compile(r"(?i)\[(?:CLS|SEP|PAD)\]|</?s>|<pad>|PAD|-100")  # No word has such a label.
# For each prefix of IOBES, those that do its job in a scheme that lacks it, such as BIOS or IOE.
_STAND_INS = {"B": "BI", "I": "I", "E": "EI", "S": "SBE"}
_ADVICE = "Name the outputs in order, as in --source_labels=O,B-PER,I-PER."


class Labels(NamedTuple):
    """A classifier's labels, as tags of one of tfner's schemes."""

    scheme: str  # bio, io or iobes
    types: list[str]  # Sorted.
    outputs: dict[str, int]  # By a tag such as B-PER, the output that scores it. A tag that has none is left out.

    def as_iob1(self) -> "Labels":
        """Returns the labels of a model that starts an entity with I-, and has B- only to part two of one type."""
        return self._replace(scheme="io", outputs={tag: n for tag, n in self.outputs.items() if tag[0] != "B"})


def read_labels(names: Sequence[str], flag: str) -> Labels:
    """Reads the label of each output. Raises `UserError` unless they are O and the tags of some types.

    >>> read_labels(["O", "PER-U", "PER-B", "PER-I", "PER-L"], "--source")
    Labels(scheme='iobes', types=['PER'], outputs={'O': 0, 'B-PER': 2, 'I-PER': 3, 'E-PER': 4, 'S-PER': 1})
    """
    names = [unicodedata.normalize("NFC", str(name).strip()) for name in names]
    if all(map(_UNNAMED.fullmatch, names)):
        raise UserError(f"{flag}: the model's labels have no names, only {quoted(', '.join(names))}. {_ADVICE}")
    tags = _as_tags(names, flag)
    if repeated := [names[output] for output, tag in tags.items() if list(tags.values()).count(tag) > 1]:
        raise UserError(f"{flag}: the labels {quoted(listed(repeated))} mean the same. {_ADVICE}")
    found = {tag: output for output, tag in tags.items()}
    if OUTSIDE not in found or len(found) < 2:
        raise UserError(f"{flag}: the labels {quoted(listed(names))} are not O and the tags of entities. {_ADVICE}")
    if unused := [name for output, name in enumerate(names) if output not in tags]:
        log.info(f"{flag}: these labels mark no word, and are left out: {listed(unused)}.")

    types = sorted({tag[2:] for tag in found} - {""})
    prefixes = {tag[0] for tag in found}
    if prefixes & set("ES"):
        scheme = "iobes"
        for prefix in _STAND_INS.keys() - prefixes:
            other = next((each for each in _STAND_INS[prefix] if each in prefixes), prefix)
            found |= {prefix + tag[1:]: found[tag] for tag in tags.values() if tag[0] == other}
    else:
        scheme = "bio" if "B" in prefixes else "io"
    return Labels(scheme, types, dict(sorted(found.items(), key=lambda item: "OBIES".index(item[0][0]))))


def _as_tags(names: Sequence[str], flag: str) -> dict[int, str]:
    """Returns each output's tag as IOBES spells it, except for the outputs that mark special subwords."""
    outside = {output: OUTSIDE for output, name in enumerate(names) if _OUTSIDE.fullmatch(name)}
    others = {n: name for n, name in enumerate(names) if n not in outside and not _FOR_SUBWORDS.fullmatch(name)}
    for form in _FORMS:
        # X is the label of a word's later subwords, in models that follow the BERT paper.
        matches = {output: form.fullmatch(name) for output, name in others.items() if name != "X"}
        parts = {
            output: (match["prefix"].upper().translate(_SYNONYMS), match["type"] or UNTYPED)
            for output, match in matches.items()
            if match
        }
        if parts and len(parts) == len(matches) and any(prefix != "E" for prefix, _ in parts.values()):
            return outside | {output: f"{prefix}-{name}" for output, (prefix, name) in parts.items()}
    prefixed = [name for name in others.values() if re.fullmatch(r"[BI]|[BI][-_].*|.*[-_][BI]", name)]
    if prefixed or "" in others.values():
        odd = [name for name in others.values() if not any(form.fullmatch(name) for form in _FORMS)]
        raise UserError(f"{flag}: the labels {quoted(listed(odd or prefixed))} do not fit the others. {_ADVICE}")
    return outside | {output: f"I-{name}" for output, name in others.items()}
