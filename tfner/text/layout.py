"""Reads a document's layout: where a line was only wrapped, where it really ends, and where a new passage starts.

A *break* is a gap that no entity crosses: a blank line, a tab, a run of spaces, or the end of a line that was not
wrapped. A *passage* is what the encoder reads as one text. A paragraph or a long line is a passage by itself. Short
lines and table rows stay together, because each is the context of the others.
"""

from typing import NamedTuple

import tensorflow as tf

from tfner.text.strings import characters, contains, indices_of, substrings

LINE_END = r"[\n\r\x0b\x0c\x{85}\x{2028}\x{2029}]"
_BLANK_LINE = r"[\n\x0b\x{85}\x{2028}]\C*[\n\x0b\x{85}\x{2028}]|\r[ \t]*\r|[\x0c\x{2029}]"
_COLUMN_GAP = r"\t|[ \x{a0}]{3}"
# An HTML or XML tag with attributes, or a Markdown link's target. A reader does not see it, but it may hold a name.
ASIDE = r"""<[A-Za-z][\w:-]*\s[^<>]*=["'][^<>]*>|\]\((?:https?:|mailto:|[/#.])[^\s()]*\)"""
ANY_LAYOUT = f"{LINE_END}|{_COLUMN_GAP}|{ASIDE}"

_BULLET = r"(?:[-*+•·▪‣●○■–]|#+|\(?[0-9]{1,2}[.)]|[0-9]{1,2}(?:\.[0-9]{1,2})+\.|\([a-z]\))\s\C*"
_TIMESTAMP = r"\d{4}[-/]\d\d|\d\d?:\d\d|[A-Z][a-z]{2} +\d\d? \d\d:"
# How a line of a log, a chat or a form starts: with a time, an IP address, a bracket, a speaker or a key.
_RECORD = rf"""(?:{_TIMESTAMP}|\d+(?:\.\d+){{3}}|[\[{{<|]|"?[\w.@-]+(?: \w+)?"?(?::\s|=))\C*"""
_HEAD_BYTES = 48  # Enough of a line's start for these two patterns, and for its first word.

_SHORT_LINE = 40  # Characters, like the other sizes here.
_MIN_WIDTH, _USUAL_WIDTH, _MAX_WIDTH = 20, 50, 140  # Of wrapped text. Below the usual width it takes more evidence.
_FULL_SHARE = 0.85  # Lines in a proportional font differ by this much in their number of characters.
_NEARBY_LINES = 4  # On each side. The longest of them gives the width to which a line may have been wrapped.
_MAX_PROSE_WORD = 14  # The mean distance between spaces. It is larger in a CSV row or in code.


class Tokens(NamedTuple):
    """The words of some visible texts in order, each field [words]. Offsets run through all of the texts."""

    values: tf.Tensor
    gaps: tf.Tensor  # The white space before the word.
    starts: tf.Tensor
    ends: tf.Tensor
    byte_starts: tf.Tensor
    is_first: tf.Tensor  # In its text.


class Layout(NamedTuple):
    """What comes before each word, as bool[words]."""

    wall: tf.Tensor  # The start of the text, or a break other than a single line end.
    hard_break: tf.Tensor
    passage_start: tf.Tensor


def read_layout(tokens: Tokens, data: tf.Tensor, is_aside: tf.Tensor) -> Layout:
    """`data` is string[], the visible texts joined. `is_aside` is bool[words]. There must be at least one word."""
    gaps, gap_ids = tf.unique(tokens.gaps)
    has_line_end, is_blank, is_wide = (
        tf.gather(contains(gaps, p), gap_ids) for p in (LINE_END, _BLANK_LINE, _COLUMN_GAP)
    )
    starts_paragraph, is_column = is_blank | tokens.is_first, is_wide & ~has_line_end & ~tokens.is_first
    starts_line = has_line_end | tokens.is_first | contains(tokens.values, r"\n")  # The last is a hyphenated word.
    firsts, line_ids = indices_of(starts_line), tf.cumsum(tf.cast(starts_line, tf.int32)) - 1
    lasts = tf.concat([firsts[1:], [tf.size(line_ids)]], axis=0) - 1

    def total(values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(tf.cast(values, tf.int32), line_ids, tf.size(firsts))

    is_spaced = tf.not_equal(tokens.gaps, "")
    sizes, seen_sizes = (
        tf.gather(tokens.ends, lasts) - tf.gather(tokens.starts, firsts),
        total(tf.where(is_aside, 0, tokens.ends - tokens.starts + tf.cast(is_spaced, tf.int32))),
    )
    heads = substrings(data, tf.gather(tokens.byte_starts, firsts), tf.fill(tf.shape(firsts), _HEAD_BYTES))
    # A gap after a clause's number or after a full stop does not make a table.
    is_cell = is_column & ~tf.strings.regex_full_match(previous(tokens.values, ""), r"[.)!?•*-]|\d+(?:\.\d+)+")
    is_row = total(is_cell) > 0
    has_no_spaces = 5 * total(contains(tokens.values, r"^[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")) > 3 * sizes
    is_prose = ~is_row & ((total(is_spaced & ~starts_line) + 1) * _MAX_PROSE_WORD >= sizes) | has_no_spaces
    small_words = total(contains(tokens.values, r"^[\p{Ll}\p{Lo}]"))
    is_wrapped = _is_wrapped(sizes, heads, is_prose, small_words, tf.gather(starts_paragraph, firsts))

    last_words, is_short = tf.gather(tokens.values, lasts), (seen_sizes < _SHORT_LINE) | is_row
    leads_on = tf.strings.regex_full_match(last_words, "[:,：]")
    stays_together = leads_on | (is_short & following(is_short, False))
    after_wrap, after_lead = (tf.gather(previous(flags, False), line_ids) for flags in (is_wrapped, stays_together))
    ends_line = has_line_end & ~after_wrap
    return Layout(starts_paragraph | is_column, ends_line | is_column, tokens.is_first | (ends_line & ~after_lead))


def _is_wrapped(
    sizes: tf.Tensor, heads: tf.Tensor, is_prose: tf.Tensor, small_words: tf.Tensor, starts_paragraph: tf.Tensor
) -> tf.Tensor:
    """Returns bool[lines]: whether a line of prose ends only because the next word had no room."""
    paragraphs = tf.cumsum(tf.cast(starts_paragraph, tf.int32))
    nearby = tf.range(tf.size(sizes))[:, None] + tf.range(-_NEARBY_LINES, _NEARBY_LINES + 1)
    nearby = tf.clip_by_value(nearby, 0, tf.size(sizes) - 1)  # [lines, nearby lines]
    counts = tf.gather(is_prose, nearby) & tf.equal(tf.gather(paragraphs, nearby), paragraphs[:, None])
    widths = tf.reduce_max(tf.where(counts, tf.gather(sizes, nearby), 0), axis=1)

    is_bullet, is_record = (tf.strings.regex_full_match(heads, pattern) for pattern in (_BULLET, _RECORD))
    goes_on = ~following(starts_paragraph | is_bullet, True) & ~(is_record & following(is_record, False))
    needed = sizes + 1 + following(characters(tf.strings.regex_replace(heads, r"\s\C*", "")), 0)
    has_no_room = tf.cast(needed, tf.float32) > _FULL_SHARE * tf.cast(widths, tf.float32)
    is_full = is_prose & goes_on & has_no_room & (widths >= _MIN_WIDTH) & (widths <= _MAX_WIDTH)
    # Narrow lines of one length may as well be a list of names or addresses, which has few lower-case words.
    reads_as_prose = tf.reduce_sum(tf.where(counts, tf.gather(small_words, nearby) - 2, 0), axis=1) > 0
    return is_full & (
        (widths >= _USUAL_WIDTH) | (reads_as_prose & (previous(is_full, False) | following(is_full, False)))
    )


def previous(values: tf.Tensor, first: object) -> tf.Tensor:
    """Returns the value before each one."""
    return tf.concat([[first], values], axis=0)[:-1]


def following(values: tf.Tensor, last: object) -> tf.Tensor:
    return tf.concat([values, [last]], axis=0)[1:]
