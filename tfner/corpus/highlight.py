"""Highlights entities in their texts, for a terminal, a notebook or a web page."""

import html
from collections.abc import Iterable, Iterator, Sequence

from tfner.core.messages import escape_controls
from tfner.corpus.records import Entity, Record

HUES = (205, 35, 140, 290, 0, 175, 60, 245, 325, 95)
_ANSI_COLOURS = (34, 33, 32, 35, 31, 36)
_MAX_TEXTS_SHOWN = 200  # In a notebook's cell.


def segments(text: str, entities: Iterable[Entity]) -> Iterator[tuple[str, Entity | None]]:
    """Splits a text at its entities' edges, and yields each piece with its entity or None."""
    done = 0
    for entity in entities:
        yield from [(text[done : entity.start], None)] * (entity.start > done)
        yield text[entity.start : entity.end], entity
        done = entity.end
    yield from [(text[done:], None)] * (len(text) > done)


class Marker:
    """Highlights entities, and keeps one colour for each type."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def hue(self, label: str) -> int:
        return HUES[self._number(label) % len(HUES)]

    def for_terminal(self, text: str, entities: Iterable[Entity], *, in_colour: bool) -> str:
        """Returns the text with entities as in [Mira](PER 0.98), or in colour. Escapes control characters."""
        parts = []
        for part, entity in segments(text, entities):
            if entity is None:
                parts.append(escape_controls(part))
                continue
            label = escape_controls(entity.label) + ("" if entity.score is None else f" {entity.score:.2f}")
            colour = _ANSI_COLOURS[self._number(entity.label) % len(_ANSI_COLOURS)]
            marked = f"\x1b[1;{colour}m{escape_controls(part)}\x1b[22m [{label}]\x1b[0m"
            parts.append(marked if in_colour else f"[{escape_controls(part)}]({label})")
        return "".join(parts)

    def for_notebook(self, text: str, entities: Iterable[Entity]) -> str:
        marked = "".join(self._as_html(*segment) for segment in segments(text, entities))
        return f'<div style="white-space:pre-wrap;line-height:2;margin:.3em 0">{marked}</div>'

    def _as_html(self, text: str, entity: Entity | None) -> str:
        if entity is None:
            return html.escape(escape_controls(text))
        title = "" if entity.score is None else f' title="{entity.score:.2f}"'
        style = f"background:hsl({self.hue(entity.label)} 80% 85%);color:#111;padding:.15em .3em;border-radius:.3em"
        label = f'<b style="font-size:.75em;margin-left:.4em">{html.escape(escape_controls(entity.label))}</b>'
        return f'<mark style="{style}"{title}>{html.escape(escape_controls(text))}{label}</mark>'

    def _number(self, label: str) -> int:
        return self._numbers.setdefault(label, len(self._numbers))


class Tagged(list[list[Entity]]):
    """A list of each text's entities, which a notebook shows in their texts."""

    def __init__(self, records: Sequence[Record] = ()) -> None:
        super().__init__(list(record.entities or ()) for record in records)
        self._texts = {id(entities): record.text for entities, record in zip(self, records, strict=True)}
        self._lists = list(self)  # Keeps the lists alive, so that their ids are not reused.

    def text_of(self, entities: list[Entity]) -> str | None:
        """Returns the text in which one of the lists was found."""
        return self._texts.get(id(entities))

    def _repr_html_(self) -> str | None:
        """Renders the texts, even after the list was sorted or shortened."""
        if not all(id(entities) in self._texts for entities in self):
            return None
        marker = Marker()
        rows = [marker.for_notebook(self._texts[id(found)], sorted(found)) for found in self[:_MAX_TEXTS_SHOWN]]
        more = f"<div>and {len(self) - len(rows):,} more</div>" * (len(self) > len(rows))
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(rows)}{more}</div>'  # MathJax must ignore $.


def show(records: Iterable[Record]) -> Tagged:
    """Returns the records' entities as a list that a notebook displays in colour, within their texts.

    >>> show([Record("Mira left", (Entity(0, 4, "Mira", "PER"),))])
    [[Entity(start=0, end=4, text='Mira', label='PER', score=None)]]
    """
    return Tagged(list(records))
