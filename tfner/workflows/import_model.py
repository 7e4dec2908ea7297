"""`tfner.import_model`: makes a tagger of a fine-tuned Hugging Face model."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfner.core.files import PathLike
from tfner.core.messages import UserError, listed, log, quoted, warn_ignored
from tfner.core.settings import from_keywords, option
from tfner.corpus.records import Record
from tfner.corpus.scripts import SCRIPTS, scripts_of_vocabulary
from tfner.corpus.splits import count_types
from tfner.corpus.words import CHARACTER_PATTERN, COMPOUND_PATTERN, PATTERNS, WORD_PATTERN, pattern_for, split_words
from tfner.formats.options import ReadOptions
from tfner.formats.reading import Data
from tfner.heads.calibration import RecallOptions
from tfner.heads.importing import LabelOptions, check_scheme, convert_classifier
from tfner.models.options import ModelOptions, PrecisionOptions
from tfner.pretrained.classifier import Classifier, open_classifier
from tfner.pretrained.vocabularies import segmenter_of
from tfner.recipes.base import FitResult
from tfner.rules.definitions import RuleSource, read_rules
from tfner.rules.rule_set import RuleSet
from tfner.runs.fingerprint import Fingerprint
from tfner.runs.run import open_run
from tfner.tagging.base import MAX_TYPES
from tfner.tagging.tagger import Tagger
from tfner.workflows.inputs import read_held_out
from tfner.workflows.lifecycle import finish_and_save

_MAX_CUT_SHARE = 0.02  # Of the entities. A few end within a compound in any corpus.


class SourceOptions(LabelOptions):
    """How --source was trained."""

    splitting: str = option(
        "auto",
        "How raw text is split. auto is compounds, which keeps Jean-Luc whole, unless --dev needs finer words.",
        choices=("auto", *PATTERNS),
    )


IMPORT_OPTIONS = (RecallOptions, PrecisionOptions, SourceOptions, ReadOptions)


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
    given = {name: value for name, value in settings.items() if value is not None}
    recall, arithmetic, options, reading = from_keywords(given, *IMPORT_OPTIONS)
    if arithmetic.precision in ("float32", "bfloat16"):
        warn_ignored("precision", "an imported model is stored in float32, or else in int8")
    if not os.fspath(source):
        raise UserError("--source is empty. Give a name on the hub, or a folder.")
    if recall.target_recall is not None and dev is None:
        raise UserError("--target_recall needs held-out records. Give --dev.")
    with open_run(model_dir, {}, overwrite=overwrite) as run:
        added_rules = read_rules(run.local(rules))
        dev_records = read_held_out(run.local(dev), reading, "--dev", (), keep_shared=False)
        test_records = read_held_out(run.local(test), reading, "--test", (), keep_shared=False)
        classifier = open_classifier(os.fspath(run.local(source)), options.source_labels)
        check_scheme(classifier.labels, options)
        types = classifier.labels.types
        if len(types) > MAX_TYPES:
            raise UserError(f"--source has {len(types):,} types, and the limit is {MAX_TYPES:,}.")
        if dev_records:
            _compare_types(dev_records, types)

        pattern = PATTERNS.get(options.splitting) or _likeliest_pattern(dev_records)
        rule_set = RuleSet().plus(added_rules, pattern)
        run.start(Fingerprint({"command": "import"}, {}))
        result = FitResult(_build_tagger(classifier, options, pattern))
        saved = vars(result.tagger.network.options) | vars(recall)
        del saved["encoder"], saved["distance"]
        saved |= {"head_layers": 1, "recipe": "import", "precision": "float32"}
        is_int8 = arithmetic.precision == "int8"
        tagger = finish_and_save(run, result, saved, dev_records, test_records, rule_set, is_int8=is_int8)
    advice = " Its scores are not calibrated: --dev does that." if dev is None else ""
    log.info(f"Its types are {listed(types)}.{advice}")
    return tagger


def _build_tagger(classifier: Classifier, options: SourceOptions, pattern: str) -> Tagger:
    import tensorflow as tf

    from tfner.models.network import Network

    source = classifier.encoder
    kind = ModelOptions().encoder_kind
    encoder = kind.load_class().create(source, {**kind.defaults, "seed": 0}, Counter())

    def encode(words: list[str]) -> np.ndarray:
        return encoder(encoder.featurizer.encode(tf.constant(words), tf.ones(len(words), tf.int32)))[:, 0].numpy()

    settings, weights = convert_classifier(classifier, options, encode)
    network = Network(ModelOptions(**settings), classifier.labels.types, encoder)
    network.head.assign(weights)
    return Tagger(
        network,
        pattern,
        segmenter="" if pattern == CHARACTER_PATTERN else segmenter_of(source.vocabulary),
        unknown_scripts=sorted(SCRIPTS.keys() - scripts_of_vocabulary(encoder.pretrained_words())),
    )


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
