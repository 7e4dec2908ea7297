"""Finds the mentions that new examples leave unlabelled, and that the extended model is sure of.

People who add a type label it everywhere, and the old types only here and there. Taught as O, the other mentions of
those would make the model unlearn them. To leave them out of the fit is not enough, as the other tags then take them.
"""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tfner.core.messages import counted, log, quoted
from tfner.corpus.records import Record
from tfner.recipes.probing.logistic_regression import gold_tags, predict_from
from tfner.recipes.probing.priors import Prior, logits_of
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Examples

_SURE_SCORE = 0.5  # On dev sets, 0.8 lost up to 12 points of F1 if labels were missing, and gained up to 1 if none was.


def known_tags(tagger: Tagger, examples: Examples, states: np.ndarray, prior: Prior, temperature: float) -> np.ndarray:
    """Reports such mentions, and returns int[words]: their tags, and O elsewhere. `temperature` is that model's."""
    logits = logits_of(prior.earlier, states)
    logits[:, prior.is_new] = logits.min() - 1e3
    tagged = predict_from(tagger, examples, logits).decode(temperature)
    records = [
        _with_only_unlabelled(record, found, examples.labelled_types)
        for record, found in zip(examples.records, tagged, strict=True)
    ]
    if not any(record.entities for record in records):
        return np.zeros(len(states), int)
    _report(records)
    mentions = Examples(records, examples.pattern, examples.types)
    mentions.multiline_types = examples.multiline_types  # So that it has the same passages.
    return gold_tags(mentions, prior.tags)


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
