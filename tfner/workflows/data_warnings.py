"""Tells the user what the training data holds, and what is likely to go wrong with it."""

from collections import Counter

from tfner.core.messages import counted, listed, log
from tfner.corpus.splits import count_types
from tfner.recipes.base import TrainingData
from tfner.tagging.tagger import UNCALIBRATED

_MAX_NAMED = 8
_MIN_MENTIONS = 5  # With fewer, a model finds only close likenesses of them.


def report_data(data: TrainingData, *, is_dev_given: bool, dev_share: float) -> None:
    train = data.examples.records
    types = data.examples.labelled_types
    if not train:
        log.info(f"Making a model from the names of {counted(len(data.examples.types), 'type')}, with no example.")
        if not data.dev:
            log.warning(UNCALIBRATED)
        return
    mentions = count_types(train)
    negatives = sum(not record.entities for record in train)
    log.info(
        f"Training on {counted(len(train), 'record')} ({negatives:,} without an entity): "
        f"{counted(mentions.total(), 'entity', 'entities')} of {counted(len(types), 'type')}."
    )
    folded = Counter(name.casefold() for name in types)
    if alike := [name for name in types if folded[name.casefold()] > 1]:
        log.warning(f"These types differ only in case, and will be learned apart: {listed(alike)}.")
    if unseen := count_types(data.dev).keys() - data.examples.types:
        log.warning(f"--dev has types that --train lacks, which will count as missed: {listed(unseen)}.")
    earlier = data.other_model.manifest["types"] if data.other_model else ()
    if only_named := data.descriptions.keys() - {*types, *earlier}:
        log.warning(f"These types have no example, so their scores are not calibrated: {listed(only_named)}.")
    if rare := [name for name in types if mentions[name] < _MIN_MENTIONS]:
        more = f" and {len(rare) - _MAX_NAMED} more" if len(rare) > _MAX_NAMED else ""
        log.warning(
            f"These types have fewer than {_MIN_MENTIONS} mentions, so the model will often miss or confuse them: "
            f"{listed(rare[:_MAX_NAMED])}{more}. Add varied examples."
        )
    if multiline := data.examples.multiline_types:
        log.info(f"These types often cross line ends in the examples, and may do so in tagging: {listed(multiline)}.")
    if cut := [where for label, where in data.examples.crossings if label not in multiline]:
        log.warning(
            f"Split {counted(len(cut), 'entity', 'entities')} at a line end or a column gap, first in {cut[0]}."
        )
    if not negatives:
        log.info(
            "Every record has an entity. If many of your texts have none, the model will find too much in them, and "
            "its scores will be too high: add some such texts."
        )
    if "".join(record.text for record in train).islower():
        log.info("The examples are all in lower case. Text with capitals will be tagged less well: lower it first.")
    if data.dev and not is_dev_given:
        log.info(f"No --dev was given, so {counted(len(data.dev), 'record')} of --train serve as the dev set.")
    elif not (data.dev or data.folds):
        reason = "There are too few records to spare any" if dev_share else "--dev_share is 0"
        log.info(f"{reason}, so there is no estimate of F1, and the entities' scores are not calibrated.")
