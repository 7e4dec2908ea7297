"""`tfner.import_model`: makes a tagger of a fine-tuned Hugging Face model."""

import os
from collections.abc import Sequence
from typing import Any

from tfner.core.files import PathLike
from tfner.core.messages import UserError, listed, log, quoted
from tfner.corpus.records import Record
from tfner.corpus.splits import count_types
from tfner.corpus.words import COMPOUND_PATTERN, PATTERNS, WORD_PATTERN, pattern_for, split_words
from tfner.formats.options import ReadOptions
from tfner.formats.reading import Data
from tfner.pretrained.classifier import open_classifier
from tfner.recipes.base import RecipeOptions, Request, TrainingData
from tfner.recipes.plan import IMPORT
from tfner.recipes.probing.importing import SourceOptions, with_scheme
from tfner.rules.definitions import RuleSource, read_rules
from tfner.runs.run import open_run
from tfner.tagging.base import MAX_TYPES
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Examples
from tfner.workflows.inputs import read_held_out
from tfner.workflows.lifecycle import fit_and_save, start_job

_MAX_CUT_SHARE = 0.02  # Of the entities. A few end within a compound in any corpus.


def import_model(
    source: PathLike,
    *,
    model_dir: PathLike,
    dev: Data | None = None,
    test: Data | None = None,
    rules: RuleSource | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Tagger:
    """Converts a Hugging Face model for token classification into a tagger, and saves it. Nothing is trained.

        >>> tfner.import_model("fine-tuned", model_dir="imported").types
        ('LOC', 'PER')

    Args:
        source: A folder, or HUB_NAME[@REVISION] such as "dslim/bert-base-NER".
        model_dir: A new or empty folder.
        dev: Labelled data that the model has not learned from. It calibrates the scores.
        test: Scored once, at the end. The scores are in the tagger's `training["test"]`.
        rules: Terms and patterns to save with the model: a file, or a list of dicts.
        overwrite: Whether to replace a finished model.
        **settings: The other flags of `tfner import`.
    """
    given, (reading, options) = IMPORT.check(settings, ReadOptions, SourceOptions)
    if not os.fspath(source):
        raise UserError("--source is empty. Give a name on the hub, or a folder.")
    if RecipeOptions.pick(given).target_recall is not None and dev is None:
        raise UserError("--target_recall needs held-out records. Give --dev.")
    with open_run(model_dir, given, overwrite=overwrite) as run:
        added_rules = read_rules(run.local(rules))
        dev_records = read_held_out(run.local(dev), reading, "--dev", (), keep_shared=False)
        test_records = read_held_out(run.local(test), reading, "--test", (), keep_shared=False)
        classifier = open_classifier(os.fspath(run.local(source)), options.source_labels)
        types = classifier.labels.types
        if len(types) > MAX_TYPES:
            raise UserError(f"--source has {len(types):,} types, and the limit is {MAX_TYPES:,}.")
        if dev_records:
            _compare_types(dev_records, types)

        classifier = with_scheme(classifier, options.source_scheme)
        model = {"encoder": classifier.encoder.name, "scheme": classifier.labels.scheme}
        plan = IMPORT.plan(Request(given | model, is_dev_given=dev is not None))
        pattern = PATTERNS.get(options.splitting) or _likeliest_pattern(dev_records)
        data = TrainingData(Examples([], pattern, types), classifier=classifier)
        job = start_job(run, plan, data, classifier.encoder, dev=dev_records)
        tagger = fit_and_save(job, plan, dev_records, test_records, added_rules)
    log.info(f"Its types are {listed(types)}." + " Its scores are not calibrated: --dev does that." * (dev is None))
    return tagger


def _likeliest_pattern(dev: Sequence[Record]) -> str:
    """Returns the pattern that keeps compounds whole, unless the dev set's tokens or entities need a finer one."""
    if (pattern := pattern_for(dev)) != WORD_PATTERN:
        return pattern

    def count_cut(pattern: str) -> int:
        edges = ({edge for word in split_words(record.text, pattern) for edge in word} for record in dev)
        return sum(not {e.start, e.end} <= known for r, known in zip(dev, edges, strict=True) for e in r.entities or ())

    is_finer = count_cut(COMPOUND_PATTERN) - count_cut(WORD_PATTERN) > _MAX_CUT_SHARE * count_types(dev).total()
    return WORD_PATTERN if is_finer else COMPOUND_PATTERN


def _compare_types(dev: Sequence[Record], types: Sequence[str]) -> None:
    """A type that the dev set names otherwise, or does not label, would count as a mistake in calibration."""
    labelled = set(count_types(dev))
    found = f"--dev has the types {quoted(listed(labelled))}, and the model has {quoted(listed(types))}."
    if labelled.isdisjoint(types):
        raise UserError(f"{found} Rename those of --dev, or rename the model's with --source_labels.")
    if labelled != set(types):
        log.warning(f"{found} An entity of a type that only one of them has counts as a mistake.")
