"""Finds the parts of a text that the encoder reads apart from what surrounds them.

An *aside* is a tag with attributes, or a Markdown link's target. A reader does not see it, but it may hold a name.
A *prose field* is a JSON string or a CSV cell of five words or more, to which the rest of its record is only noise.
"""

import tensorflow as tf

from tfner.core.vectors import changes, select
from tfner.corpus.visible import BLOCK_TAG, CELL_TAG, TAG_SPACE
from tfner.text.strings import characters, contains, split_at

ASIDE = r"""<[A-Za-z][\w:-]*\s[^<>]*=["'\w][^<>]*>|\]\((?:https?:|mailto:|[/#.])[^\s()]*\)"""


def _five_words(character: str) -> str:
    return f"(?:(?:{character})+ +){{4}}(?:{character}| )*"


_JSON_STRING, _QUOTED_CELL, _PLAIN_CELL = map(_five_words, (r'[^"\\ ]|\\.', r'[^" ]|""', r'[^", \n]'))
# The commas around a plain cell have no space beside them, and the first is not within a number.
PROSE_FIELD = rf'" ?: ?"{_JSON_STRING}"|\S,"{_QUOTED_CELL}"|(?:[^\s\d],|\d,[^\s\d,"]){_PLAIN_CELL},\S'


def read_asides(texts: tf.Tensor, starts: tf.Tensor, gaps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a number for each word's aside, which is 0 outside any, and the words' gaps with those that tags make.

    `starts` has the words' offsets through all of the `texts`.
    """
    parts, is_aside, ends = _split(texts, ASIDE)
    owners = tf.searchsorted(ends, starts, side="right")
    opens_block, opens_cell, opens_link = (
        tf.gather(is_aside & contains(parts, rf"^<{name}\s"), owners) & changes(owners)
        for name in (BLOCK_TAG, CELL_TAG, "[aA]")
    )
    is_next_link = opens_link & tf.equal(gaps, TAG_SPACE)  # As in a menu, where one link ends and the next begins.
    gaps = tf.where(opens_block, "\n\n", tf.where(opens_cell | is_next_link, gaps + "\t", gaps))
    return tf.where(tf.gather(is_aside, owners), 1 + owners, 0), gaps


def field_edges(texts: tf.Tensor, starts: tf.Tensor) -> tf.Tensor:
    """Returns bool[words]: whether a word is the first in a prose field, or the first after one."""
    parts, is_field, ends = _split(texts, PROSE_FIELD)
    after_opening = characters(tf.strings.regex_replace(parts, r'^(?:" ?: ?"|.,"?)', ""))
    closing = tf.where(contains(parts, r'^(?:" ?: ?"|.,")'), 1, 2)
    edges = select(tf.stack([ends - after_opening, ends - closing], axis=1), is_field)
    return changes(tf.searchsorted(tf.reshape(edges, [-1]), starts, side="right"))


def _split(texts: tf.Tensor, pattern: str) -> tuple[tf.Tensor, ...]:
    """Returns the matches and the gaps of all texts, whether each is a match, and where it ends."""
    parts = split_at(texts, pattern).values
    return parts, tf.strings.regex_full_match(parts, pattern), tf.cumsum(characters(parts))
