"""Renders the evaluation report: one HTML page that needs no other file and no network."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfner.core.messages import escape_controls
from tfner.corpus.highlight import Marker, segments
from tfner.corpus.records import Entity, Record
from tfner.corpus.splits import duplicate_groups
from tfner.scoring.errors import KINDS, Match, count_kinds
from tfner.scoring.f1 import Evaluation
from tfner.scoring.pages import PAGE_FOLDER, render_page
from tfner.scoring.uncertainty import by_threshold, intervals

_MAX_CONFUSION_TYPES = 40


def render_report(evaluation: Evaluation, title: str) -> str:
    """Returns the page."""
    scores = evaluation.scores
    matches = evaluation.matches
    types = sorted(scores.types, key=lambda name: (-scores.types[name].support, name))
    marker = Marker()
    groups = [[match for index in group for match in matches[index]] for group in duplicate_groups(evaluation.gold)]
    all_matches = [match for text_matches in matches for match in text_matches]
    type_ids = {name: number for number, name in enumerate(types)}
    return render_page(
        PAGE_FOLDER / "report.html",
        title=title,
        scores=scores,
        rows=zip([*types, None], [*map(scores.types.get, types), scores], intervals(groups, types), strict=True),
        errors=count_kinds(matches),
        kinds=KINDS,
        curve=by_threshold(all_matches),
        **_confusion(all_matches, types),
        data={
            "types": [[escape_controls(name), marker.hue(name)] for name in types],
            "texts": [_text_row(*pair, type_ids) for pair in zip(evaluation.gold, matches, strict=True)],
        },
    )


def _confusion(matches: Sequence[Match], types: Sequence[str]) -> dict[str, Any]:
    """Counts matches by gold and predicted type (None for no entity), and picks the types with the most errors."""
    counts: Counter[Any] = Counter((gold and gold.label, found and found.label) for _, gold, found in matches)
    wrong = {pair: count for pair, count in counts.items() if pair[0] != pair[1]}
    mistakes: Counter[str | None] = Counter()
    for pair, count in wrong.items():
        mistakes.update(dict.fromkeys(pair, count))
    worst_types = sorted(types, key=lambda name: -mistakes[name])[:_MAX_CONFUSION_TYPES]
    confused = [name for name in types if name in worst_types]
    return {"confusion": counts, "confused": [*confused, None], "worst": max(wrong.values(), default=1)}


def _text_row(record: Record, matches: Sequence[Match], type_ids: dict[str, int]) -> list:
    """Returns a text's location and its gold and predicted parts. An entity is [text, type, kind, partner, score]."""

    def side(pairs: list[tuple[Entity, str, Entity | None]]) -> list:
        details = {entity.start: (kind, partner and type_ids[partner.label]) for entity, kind, partner in pairs}

        def describe(entity: Entity) -> list:
            return [type_ids[entity.label], *details[entity.start], entity.score and round(entity.score, 3)]

        parts = segments(record.text, sorted(entity for entity, _, _ in pairs))
        return [[escape_controls(text), *describe(e)] if e else escape_controls(text) for text, e in parts]

    place = Path(record.where).name + ("" if record.id is None else f" · {record.id}")
    gold = side([(truth, kind, guess) for kind, truth, guess in matches if truth])
    predicted = side([(guess, kind, truth) for kind, truth, guess in matches if guess])
    return [escape_controls(place), gold, predicted]
