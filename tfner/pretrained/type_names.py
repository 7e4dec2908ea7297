"""The names of types, and the saved form of the head that reads them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

PREFIX = "names/"  # Starts the names of the head's weights, in an adapter and in a model folder.


class SavedNamesHead(NamedTuple):
    name_encoder: str  # The sentence encoder that turns a name into a vector, as --name_encoder gave it.
    weights: dict[str, np.ndarray]

    @classmethod
    def among(cls, arrays: Mapping[str, np.ndarray], name_encoder: str) -> "SavedNamesHead":
        return cls(name_encoder, {n.removeprefix(PREFIX): array for n, array in arrays.items() if n.startswith(PREFIX)})


def spell_out(label: str) -> str:
    """Returns a label as plain words.

    >>> spell_out("BookRestaurant.party_size")
    'book restaurant party size'
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_./-]", " ", label)
    return " ".join(spaced.lower().split()) or label
