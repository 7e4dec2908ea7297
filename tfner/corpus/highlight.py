"""Highlights entities in their texts, for a terminal, a notebook or a web page."""

import html
from collections.abc import Iterable, Iterator, Sequence

from tfner.core.messages import escape_controls
from tfner.corpus.records import Entity, Record

HUES = (205, 35, 140, 290, 0, 175, 60, 245, 325, 95)
_ANSI_COLOURS = (34, 33, 32, 35, 31, 36)
_MAX_TEXTS_SHOWN = 200  # In a notebook's cell.
_MARK_STYLE = "color:#111;padding:.15em .3em;border-radius:.3em"


def segments(text: str, entities: Iterable[Entity]) -> Iterator[tuple[str, Entity | None]]:
    """Splits a text at its entities' edges, and yields each segment with its entity or None."""
    done = 0
    for entity in entities:
        if entity.start > done:
            yield text[done : entity.start], None
        yield text[entity.start : entity.end], entity
        done = entity.end
    if len(text) > done:
        yield text[done:], None


class Marker:
    """Highlights entities, and keeps one colour for each type."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def hue(self, label: str) -> int:
        return self._pick(HUES, label)

    def for_terminal(self, text: str, entities: Iterable[Entity], *, in_colour: bool) -> str:
        """Returns the text with entities as in [Mira](PER 0.98), or in colour. Escapes control characters."""
        parts = []
        for part, entity in segments(text, entities):
            part = escape_controls(part)
            if entity:
                label = escape_controls(entity.label) + ("" if entity.score is None else f" {entity.score:.2f}")
                colour = self._pick(_ANSI_COLOURS, entity.label)
                part = f"\x1b[1;{colour}m{part}\x1b[22m [{label}]\x1b[0m" if in_colour else f"[{part}]({label})"
            parts.append(part)
        return "".join(parts)

    def for_notebook(self, text: str, entities: Iterable[Entity]) -> str:
        parts = []
        for part, entity in segments(text, entities):
            part = html.escape(escape_controls(part))
            if entity:
                title = "" if entity.score is None else f' title="{entity.score:.2f}"'
                style = f"background:hsl({self.hue(entity.label)} 80% 85%);{_MARK_STYLE}"
                label = f'<b style="font-size:.75em;margin-left:.4em">{html.escape(escape_controls(entity.label))}</b>'
                part = f'<mark style="{style}"{title}>{part}{label}</mark>'
            parts.append(part)
        return f'<div style="white-space:pre-wrap;line-height:2;margin:.3em 0">{"".join(parts)}</div>'

    def _pick(self, colours: Sequence[int], label: str) -> int:
        return colours[self._numbers.setdefault(label, len(self._numbers)) % len(colours)]


class TextEntities(list[Entity]):
    """The entities of one text. It keeps that text, so that the list around it may be sorted or cut."""

    def __init__(self, entities: Iterable[Entity], text: str = "") -> None:
        super().__init__(entities)
        self.text = text


class Tagged(list[list[Entity]]):
    """A list of each text's entities, which a notebook shows in their texts."""

    def _repr_html_(self) -> str | None:
        marker = Marker()
        rows = []
        for entities in self[:_MAX_TEXTS_SHOWN]:
            if not isinstance(entities, TextEntities):  # The caller has put in a list of its own.
                return None
            rows.append(marker.for_notebook(entities.text, sorted(entities)))
        if len(self) > len(rows):
            rows.append(f"<div>and {len(self) - len(rows):,} more</div>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</div>'  # MathJax must ignore $.


def show(records: Iterable[Record]) -> Tagged:
    """Returns the records' entities as a list that a notebook displays in colour, within their texts.

    >>> show([Record("Mira left", (Entity(0, 4, "Mira", "PER"),))])
    [[Entity(start=0, end=4, text='Mira', label='PER', score=None)]]
    """
    return Tagged(TextEntities(record.entities or (), record.text) for record in records)
