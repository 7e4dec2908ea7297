"""Finds the mentions that new examples leave unlabelled, and that the extended model is sure of.

People who add a type label it everywhere, and the old types only here and there. Taught as no entity, the other
mentions of those would make the model unlearn them. Leaving them out of the fit would let the other types take them.
"""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfner.core.messages import counted, log, quoted
from tfner.corpus.records import Record
from tfner.recipes.probing.fitting import predict_from
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Examples

if TYPE_CHECKING:
    from tfner.heads.probe import Regression

_SURE_SCORE = 0.5  # On dev sets, 0.8 lost up to 12 points of F1 if labels were missing, and gained up to 1 if none was.


def add_known_mentions(regression: "Regression", tagger: Tagger, examples: Examples, earlier: Tagger) -> None:
    """Reports such mentions, and adds them to what the regression learns."""
    tagged = predict_from(tagger, examples, regression.earlier_outputs()).decode(earlier.calibration.with_caution(0))
    records = [
        _with_only_unlabelled(record, found, examples.labelled_types)
        for record, found in zip(examples.records, tagged, strict=True)
    ]
    if any(record.entities for record in records):
        _report(records)
        mentions = Examples(records, examples.pattern, segmenter=examples.segmenter)
        mentions.multiline_types = examples.multiline_types  # So that it has the same passages.
        regression.add_unscored(mentions.all_passages)


def _with_only_unlabelled(record: Record, tagged: Record, types: Sequence[str]) -> Record:
    """Returns the record with the sure entities of these types in place of its own, except those that overlap one."""
    is_labelled = np.zeros(len(record.text), bool)
    for entity in record.entities or ():
        is_labelled[entity.start : entity.end] = True
    sure = [entity for entity in tagged.entities or () if entity.label in types and (entity.score or 0) >= _SURE_SCORE]
    unlabelled = tuple(entity for entity in sure if not is_labelled[entity.start : entity.end].any())
    return dataclasses.replace(record, entities=unlabelled)


def _report(records: Sequence[Record]) -> None:
    mentions = [(record.where, entity) for record in records for entity in record.entities or ()]
    counts = Counter(entity.label for _, entity in mentions)
    by_type = ", ".join(f"{count:,} {label}" for label, count in counts.most_common())
    where, first = mentions[0]
    log.warning(
        f"--extend: its model is sure of {counted(len(mentions), 'mention')} that --train does not label ({by_type}), "
        f"such as {quoted(first.text)} in {where}. They are learned as it tags them, and are not scored. "
        "Check them, and label those that are right."
    )
