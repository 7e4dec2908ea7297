"""Reads a document's layout: where a line was only wrapped, where it really ends, and where a new passage starts.

A *break* is a gap that no entity crosses: a blank line, a tab, a run of spaces, or the end of a line that was not
wrapped. A *passage* is what the encoder reads as one text. A paragraph or a long line is a passage by itself. Short
lines and table rows stay together, because each is the context of the others.
"""

from typing import NamedTuple

import tensorflow as tf

from tfner.core.vectors import following, indices_of, numbered, previous, sum_by
from tfner.text.strings import characters, contains, substrings

_LINE_END = r"[\n\r\x0b\x0c\x{85}\x{2028}\x{2029}]"
_BLANK_LINE = r"[\n\x0b\x{85}\x{2028}]\C*[\n\x0b\x{85}\x{2028}]|\r[ \t]*\r|[\x0c\x{2029}]"
_COLUMN_GAP = r"\t|[ \x{a0}]{3}"
ANY_GAP = f"{_LINE_END}|{_COLUMN_GAP}"

_BULLET = r"(?:[-*+•·▪‣●○■–]|#+|\(?[0-9]{1,2}[.)]|[0-9]{1,2}(?:\.[0-9]{1,2})+\.|\([a-z]\))\s\C*"
_TIMESTAMP = r"\d{4}[-/]\d\d|\d\d?:\d\d|[A-Z][a-z]{2} +\d\d? \d\d:"
# How a line of a log, a chat or a form starts: with a time, an IP address, a bracket, a speaker or a key.
_RECORD = rf"""(?:{_TIMESTAMP}|\d+(?:\.\d+){{3}}|[\[{{<|]|"?[\w.@-]+(?: \w+)?"?(?::\s|=))\C*"""
_HEAD_BYTES = 48  # Enough of a line's start for these two patterns, and for its first word.

_SHORT_LINE = 40  # Characters, like the other sizes here.
_MIN_WIDTH = 20  # Of wrapped text.
_USUAL_WIDTH = 50  # Below this, it takes more evidence that a line was wrapped.
_MAX_WIDTH = 140
_FULL_SHARE = 0.85  # Lines in a proportional font differ by this much in their number of characters.
_NEARBY_LINES = 4  # On each side. The longest of them gives the width to which a line may have been wrapped.
_MAX_JUSTIFIED_GAP = 6
_SMALL_WORDS = 2  # Prose has more lower-case words than this in a line, and a list of names or addresses does not.
_MAX_PROSE_WORD = 14  # The mean distance between spaces. It is larger in a CSV row or in code.


class Tokens(NamedTuple):
    """The words of some visible texts in order, each field [words]. Offsets run through all of the texts."""

    values: tf.Tensor
    gaps: tf.Tensor  # The white space before the word.
    starts: tf.Tensor
    ends: tf.Tensor
    byte_starts: tf.Tensor
    is_first: tf.Tensor  # In its text.
    is_aside: tf.Tensor


class Breaks(NamedTuple):
    """What comes before each word, as bool[words]."""

    wall: tf.Tensor  # The start of the text, or a break other than a single line end.
    hard_break: tf.Tensor
    passage_start: tf.Tensor


class _Lines:
    """Groups the words into lines. `ids` has each word's line, and the other fields are [lines]."""

    def __init__(self, tokens: Tokens, starts_line: tf.Tensor) -> None:
        self.firsts = indices_of(starts_line)
        self.ids = numbered(starts_line) - 1
        self.lasts = following(self.firsts, tf.size(self.ids)) - 1
        self.sizes = tf.gather(tokens.ends, self.lasts) - tf.gather(tokens.starts, self.firsts)
        self.seen_sizes = self.sizes - self.total(tf.where(tokens.is_aside, tokens.ends - tokens.starts + 1, 0))
        self.small_words = self.total(contains(tokens.values, r"^[\p{Ll}\p{Lo}]") & ~tokens.is_aside)

    def total(self, values: tf.Tensor) -> tf.Tensor:
        return sum_by(values, self.ids, tf.size(self.firsts))

    def largest(self, values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_max(values, self.ids, tf.size(self.firsts))


def read_layout(tokens: Tokens, data: tf.Tensor) -> Breaks:
    """`data` is string[], the visible texts joined. There must be at least one word."""
    gaps, gap_ids = tf.unique(tokens.gaps)
    has_line_end, is_blank, has_tab, is_wide = (
        tf.gather(contains(gaps, pattern), gap_ids) for pattern in (_LINE_END, _BLANK_LINE, r"\t", _COLUMN_GAP)
    )
    starts_paragraph = is_blank | tokens.is_first
    is_within_line = ~has_line_end & ~tokens.is_first
    lines = _Lines(tokens, ~is_within_line | contains(tokens.values, r"\n"))  # The second is a hyphenated word.
    spaces = tf.where(is_within_line, tf.gather(characters(gaps), gap_ids), 0)
    # A wide gap after a clause's number or after a full stop does not make a table.
    follows_stop = tf.strings.regex_full_match(previous(tokens.values, ""), r"[.)!?•*-]|\d+(?:\.\d+)+")
    is_justified = tf.gather(_is_justified(lines, tf.where(follows_stop, 0, spaces)), lines.ids)
    is_column = is_within_line & (has_tab | (is_wide & (follows_stop | ~is_justified)))
    is_row = lines.total(is_column & ~follows_stop) > 0

    unspaced = lines.total(contains(tokens.values, r"^[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"))
    has_short_words = (lines.total(spaces > 0) + 1) * _MAX_PROSE_WORD >= lines.seen_sizes
    is_prose = ~is_row & (has_short_words | (2 * unspaced > lines.seen_sizes))
    byte_starts = tf.gather(tokens.byte_starts, lines.firsts)
    byte_sizes = tf.gather(tokens.byte_starts + tf.strings.length(tokens.values), lines.lasts) - byte_starts
    heads = substrings(data, byte_starts, tf.minimum(byte_sizes, _HEAD_BYTES)) + " "
    is_wrapped = _is_wrapped(lines, heads, is_prose, tf.gather(starts_paragraph, lines.firsts))

    is_short = (lines.seen_sizes < _SHORT_LINE) | is_row
    leads_on = tf.strings.regex_full_match(tf.gather(tokens.values, lines.lasts), "[:,：]")
    stays_together = leads_on | (is_short & following(is_short, False))
    after_wrap, after_lead = (tf.gather(previous(flags, False), lines.ids) for flags in (is_wrapped, stays_together))
    ends_line = has_line_end & ~after_wrap
    return Breaks(starts_paragraph | is_column, ends_line | is_column, tokens.is_first | (ends_line & ~after_lead))


def _is_justified(lines: _Lines, spaces: tf.Tensor) -> tf.Tensor:
    """Returns bool[lines]: whether a line is prose that was filled out by spreading spaces evenly over its gaps."""
    widest = lines.largest(spaces)
    narrowest = -lines.largest(tf.where(spaces > 0, -spaces, -_MAX_WIDTH))
    is_even = widest <= tf.minimum(narrowest + 1, _MAX_JUSTIFIED_GAP)
    return is_even & (lines.sizes >= _SHORT_LINE) & (lines.small_words >= _SMALL_WORDS)


def _is_wrapped(lines: _Lines, heads: tf.Tensor, is_prose: tf.Tensor, starts_paragraph: tf.Tensor) -> tf.Tensor:
    """Returns bool[lines]: whether a line of prose ends only because the next word had no room."""
    paragraphs = numbered(starts_paragraph)
    count = tf.size(heads)
    offsets = tf.range(count)[:, None] + tf.range(-_NEARBY_LINES, _NEARBY_LINES + 1)  # [lines, nearby lines]
    indices = tf.clip_by_value(offsets, 0, count - 1)
    is_near = tf.equal(indices, offsets) & tf.equal(tf.gather(paragraphs, indices), paragraphs[:, None])

    def nearby(values: tf.Tensor) -> tf.Tensor:
        """Returns each line's value and those of its neighbours, with 0 for any that is not prose of its paragraph."""
        return tf.where(is_near, tf.gather(tf.where(is_prose, tf.cast(values, tf.int32), 0), indices), 0)

    is_bullet, is_record = (tf.strings.regex_full_match(heads, pattern) for pattern in (_BULLET, _RECORD))
    goes_on = ~following(starts_paragraph | is_bullet, True) & ~(is_record & following(is_record, False))
    widths = tf.reduce_max(nearby(lines.seen_sizes), axis=1)
    needed = lines.sizes + 1 + following(characters(tf.strings.regex_replace(heads, r"\s\C*", "")), 0)
    has_no_room = tf.cast(needed, tf.float32) > _FULL_SHARE * tf.cast(widths, tf.float32)
    is_full = is_prose & goes_on & has_no_room & (widths >= _MIN_WIDTH) & (widths <= _MAX_WIDTH)

    # Full lines may also be a list whose items happen to be equally long, the more easily the narrower they are.
    prose_lines, title_lines, surplus = (
        tf.reduce_sum(nearby(values), axis=1)
        for values in (is_prose, contains(heads, r"^\p{Lu}\pL*\p{Ll}"), lines.small_words - _SMALL_WORDS)
    )
    is_list = tf.equal(title_lines, prose_lines) & (prose_lines > 2) & (surplus <= 0)
    is_confirmed = previous(is_full, False) | following(is_full | (lines.small_words > _SMALL_WORDS), False)
    return is_full & tf.where(widths >= _USUAL_WIDTH, ~is_list, is_confirmed & (surplus > 0))
