"""The names of types, their example values and vectors, and the saved form of the head that reads them."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

PREFIX = "names/"  # Starts the names of the head's weights, in an adapter and in a model folder.
EXAMPLES = re.compile(r"(?i)(?<!\w)(?:e\. ?g\.|such as\b|for (?:example|instance)\b|examples:)[,:]?")
_VALUE = re.compile(r"""\s*(?:(?:and|or) )?(?:["“](.*?)["”]|((?:[^,;]|(?<=\d),(?=\d))+))""")
_LAST = re.compile(r"""\s(?:and|or)(?=\s(?:["“][^"“”]*["”])?[^,;"”]*$)""")  # The word before a list's last value.
_MAX_VALUES = 20  # More would hardly change their mean.
_MAX_VALUES_TEXT = 2000  # Characters.


class SavedNamesHead(NamedTuple):
    name_encoder: str  # The sentence encoder that turns a name into a vector, as --name_encoder gave it.
    weights: dict[str, np.ndarray]

    @classmethod
    def among(cls, arrays: Mapping[str, np.ndarray], name_encoder: str) -> "SavedNamesHead":
        return cls(name_encoder, {n.removeprefix(PREFIX): array for n, array in arrays.items() if n.startswith(PREFIX)})


class Wording(NamedTuple):
    """A type as the head reads it: a name or a description, and any example values."""

    name: str
    values: tuple[str, ...] = ()


class NameVectors:
    """The vectors of some names and values, float32[texts, size], each of length 1."""

    def __init__(self, texts: Iterable[str], matrix: np.ndarray) -> None:
        self.rows = {text: row for row, text in enumerate(texts)}
        self.matrix = matrix

    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self.matrix[[self.rows[text] for text in texts]]

    def of(self, wordings: Sequence[Wording]) -> np.ndarray:
        """Returns float32[wordings, size]: each name's vector plus the mean of its values', at length 1."""
        vectors = self.of_texts([wording.name for wording in wordings])
        for vector, (_, values) in zip(vectors, wordings, strict=True):
            if values:
                vector += self.of_texts(values).mean(axis=0)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def read_wording(label: str, description: str) -> Wording:
    """Separates a description from the example values at its end. With only values, the label is the name.

    >>> read_wording("SOLV", "liquid used to dissolve, e.g. ethanol, DMF")
    Wording(name='liquid used to dissolve', values=('ethanol', 'DMF'))
    >>> read_wording("due_date", '(such as "May 3, 2024" or 2024-05-03)')
    Wording(name='due date', values=('May 3, 2024', '2024-05-03'))
    """
    name, *rest = EXAMPLES.split(description, maxsplit=1)
    if not rest:
        return Wording(spell_out(description))
    listed = rest[0][:_MAX_VALUES_TEXT]
    if name.count("(") > name.count(")"):  # The values end with that bracket, and the description may go on.
        depths = itertools.accumulate((sign == "(") - (sign == ")") for sign in listed)
        end = next((place for place, depth in enumerate(depths) if depth < 0), len(listed))
        name = " ".join(name.rstrip(" ,;").rsplit("(", 1)) + listed[end + 1 :]
        listed = listed[:end]
    values = ((quoted or plain).strip().removesuffix(".") for quoted, plain in _VALUE.findall(_LAST.sub(",", listed)))
    kept = [value for value in values if value.strip(" .…") not in ("", "etc")]
    return Wording(spell_out(name.strip(" ,;(-–—") or label), tuple(kept[:_MAX_VALUES]))


def spell_out(label: str) -> str:
    """Returns a label as plain words.

    >>> spell_out("BookRestaurant.party_size")
    'book restaurant party size'
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_./-]", " ", label)
    return " ".join(spaced.lower().split()) or label
