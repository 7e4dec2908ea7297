"""Entity-level precision, recall and F1, by seqeval."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence

from tfner.core.messages import UserError, counted, listed, log, quoted
from tfner.corpus import schemes
from tfner.corpus.alignment import clean_spans
from tfner.corpus.records import Entity, Record
from tfner.scoring.coverage import measure_coverage
from tfner.scoring.errors import Match, find_renamed, match


@dataclasses.dataclass(frozen=True)
class Score:
    """Precision, recall and F1 from 0 to 1. `support` is the number of gold entities.

    `covered` is the share of those whose every letter and digit lies in a predicted entity of any type.
    """

    precision: float
    recall: float
    f1: float
    support: int
    covered: float


@dataclasses.dataclass(frozen=True)
class Scores(Score):
    """The score over all entities, and that of each type in the gold data or the predictions.

    `over_covered` is the share of the letters and digits outside gold entities that lie in a predicted entity.
    """

    types: dict[str, Score]
    over_covered: float


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The labelled gold records, and the entities predicted in each."""

    gold: Sequence[Record]
    predicted: Sequence[Sequence[Entity]]

    @functools.cached_property
    def scores(self) -> Scores:
        from seqeval.metrics.sequence_labeling import precision_recall_fscore_support  # Slow to import.

        pairs = [(gold.entities or (), found) for gold, found in zip(self.gold, self.predicted, strict=True)]
        labels = sorted({entity.label for pair in pairs for side in pair for entity in side})
        if not labels:
            return Scores(0.0, 0.0, 0.0, 0, covered=0.0, types={}, over_covered=0.0)
        # seqeval parses type names, so it gets plain aliases that sort as the names do.
        aliases = {label: f"T{index:09}" for index, label in enumerate(labels)}
        truth, guesses = zip(*(_as_tags(pair, aliases) for pair in pairs if any(pair)), strict=True)
        measure = functools.partial(precision_recall_fscore_support, list(truth), list(guesses), zero_division=0)
        by_type = zip(labels, *(column.tolist() for column in measure(average=None)), strict=True)
        precision, recall, f1, support = measure(average="micro")
        coverage = measure_coverage(self.gold, self.predicted)
        types = {label: Score(p, r, f, count, coverage.covered(label)) for label, p, r, f, count in by_type}
        overall = float(precision), float(recall), float(f1), int(support)
        return Scores(*overall, coverage.covered(), types, coverage.over_covered)

    @functools.cached_property
    def matches(self) -> list[list[Match]]:
        return [match(gold.entities or (), found) for gold, found in zip(self.gold, self.predicted, strict=True)]

    def warn_of_renamed(self) -> None:
        """Explains the scores of 0 that come from naming a type in two ways."""
        if renamed := find_renamed(self.matches):
            pairs = listed(f"{name} as {other}" for name, other in renamed.items())
            log.warning(
                f"Some gold types are predicted under another name, which counts as wrong: {pairs}. "
                "If they are the same types, give them the same names."
            )


def score(gold: Sequence[Record], predicted: Sequence[Record]) -> Scores:
    """Scores predicted records against gold ones. An entity is right if its start, end and type all are.

    Both lists must have the same texts in the same order. Unlabelled gold records are left out. A record without
    predictions misses all its entities, but if no record has predictions, a `UserError` is raised.

    >>> mira, oslo = Entity(0, 4, "Mira", "PER"), Entity(8, 12, "Oslo", "LOC")
    >>> score([Record("Mira in Oslo", (mira, oslo))], [Record("Mira in Oslo", (mira,))]).recall
    0.5
    """
    return evaluate_predictions(gold, predicted).scores


def drop_unmatched_predictions(gold: Sequence[Record], predicted: list[Record]) -> list[Record]:
    """Drops the predictions for texts that the gold reader skipped or merged, if the rest then line up with `gold`."""
    remaining = iter(predicted)
    matching = (next((guess for guess in remaining if guess.text == truth.text), None) for truth in gold)
    kept = list(filter(None, matching))
    return kept if len(kept) == len(gold) else predicted


def evaluate_predictions(gold: Sequence[Record], predicted: Sequence[Record]) -> Evaluation:
    """Checks both sides' entities and that their texts agree, and pairs each labelled record with its prediction."""
    gold = clean_spans(gold, "The gold data")
    predicted = clean_spans(predicted, "The predictions")
    for truth, guess in zip(gold, predicted, strict=False):
        if truth.text != guess.text:
            raise UserError(
                f"{guess.where}: the text {quoted(guess.text)} is not that of {truth.where}, {quoted(truth.text)}. "
                "Predictions must have the gold texts, in the same order."
            )
    if len(gold) != len(predicted):
        raise UserError(
            f"The predictions have {counted(len(predicted), 'record')} and the gold data has {len(gold):,}. "
            "Give one prediction for each gold record, in the same order."
        )
    pairs = [(truth, guess) for truth, guess in zip(gold, predicted, strict=True) if truth.entities is not None]
    if gold and not pairs:
        raise UserError(f'{gold[0].where}: no gold record is labelled. Give each an "entities" list.')
    if len(pairs) < len(gold):
        log.warning(f"Left out {counted(len(gold) - len(pairs), 'unlabelled gold record')}.")
    if missing := [guess for _, guess in pairs if guess.entities is None]:
        if len(missing) == len(pairs):
            first = missing[0]
            advice = f"This one was refused: {first.error}" if first.error else "Give what `tfner tag` wrote for them."
            raise UserError(f"{first.where}: none of the texts to score has a prediction. {advice}")
        log.warning(f"Scored {counted(len(missing), 'record')} with no prediction as misses, first {missing[0].where}.")
    return Evaluation([truth for truth, _ in pairs], [guess.entities or () for _, guess in pairs])


def _as_tags(sides: Iterable[Sequence[Entity]], aliases: dict[str, str]) -> list[list[str]]:
    """Returns each side's BIO tags. A token is the text between two entity offsets, so no tokeniser is involved."""
    offsets = sorted({offset for side in sides for entity in side for offset in (entity.start, entity.end)})
    index = {offset: position for position, offset in enumerate(offsets)}
    spans = ([schemes.Span(index[e.start], index[e.end], aliases[e.label]) for e in side] for side in sides)
    return [schemes.encode(side, len(offsets), "bio") for side in spans]
