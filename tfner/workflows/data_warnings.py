"""Tells the user what the training data holds, what is likely to go wrong with it, and what the F1 describes."""

from collections import Counter

from tfner.core.messages import counted, listed, log
from tfner.recipes.base import TrainingData
from tfner.recipes.probing.logistic_regression import MIN_MENTIONS
from tfner.tagging.tagger import UNCALIBRATED

_MAX_NAMED = 8


def report_data(data: TrainingData, *, is_dev_given: bool, dev_share: float) -> None:
    train, dev, types = data.examples.records, data.dev, data.examples.labelled_types
    if not train:
        log.info(f"Making a model from the names of {counted(len(data.examples.types), 'type')}, with no example.")
        if not dev:
            log.warning(UNCALIBRATED)
        return
    mentions = Counter(entity.label for record in train for entity in record.entities or ())
    negatives = sum(not record.entities for record in train)
    log.info(
        f"Training on {counted(len(train), 'record')} ({negatives:,} without an entity): "
        f"{counted(mentions.total(), 'entity', 'entities')} of {counted(len(types), 'type')}."
    )
    folded = Counter(name.casefold() for name in types)
    if alike := [name for name in types if folded[name.casefold()] > 1]:
        log.warning(f"These types differ only in case, and will be learned apart: {listed(alike)}.")
    if unseen := {entity.label for record in dev for entity in record.entities or ()}.difference(data.examples.types):
        log.warning(f"--dev has types that --train lacks, which will count as missed: {listed(unseen)}.")
    earlier = data.other_model.manifest["types"] if data.other_model else ()
    if only_named := data.descriptions.keys() - {*types, *earlier}:
        log.warning(f"These types have no example, so their scores are not calibrated: {listed(only_named)}.")
    if rare := [name for name in types if mentions[name] < MIN_MENTIONS]:
        more = f" and {len(rare) - _MAX_NAMED} more" * (len(rare) > _MAX_NAMED)
        log.warning(
            f"These types have fewer than {MIN_MENTIONS} mentions, so the model will often miss or confuse them: "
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
    if dev and not is_dev_given:
        log.info(f"No --dev was given, so {counted(len(dev), 'record')} of --train serve as the dev set.")
    elif not (dev or data.folds):
        reason = "There are too few records to spare any" if dev_share else "--dev_share is 0"
        log.info(f"{reason}, so there is no estimate of F1, and the entities' scores are not calibrated.")


def describe_estimate(flag: str) -> str:
    """Returns a sentence on what a run's F1 means, given the flag whose texts it was measured on."""
    advice = {
        "--train": ", not yours in general: it can fall while the model improves if you add hard ones, as suggest "
        "does. To follow progress, give a --test drawn at random.",
        "--dev": ". The run was tuned on them, so it may be a little high.",
        "--test": ".",
    }
    return f"The F1 describes texts like those of {flag}{advice[flag]}"
