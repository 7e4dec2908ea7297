"""`tfner.train`: reads the data, chooses a recipe, fits it, calibrates the model and saves it."""

from collections.abc import Sequence
from typing import Any

from tfner.core.files import PathLike
from tfner.core.messages import UserError, listed, log, quoted
from tfner.core.model_folder import ModelFiles
from tfner.corpus.records import Record
from tfner.corpus.splits import split_dev
from tfner.corpus.words import pattern_for, word_offsets
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.formats.reading import Data, read_labelled
from tfner.recipes.base import Request, TrainingData
from tfner.recipes.plan import TRAIN, Plan
from tfner.rules.definitions import RuleSource, read_rules
from tfner.runs.run import open_run
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Examples, sentences
from tfner.workflows.data_warnings import describe_estimate, report_data
from tfner.workflows.inputs import Texts, read_held_out, read_unlabeled
from tfner.workflows.lifecycle import fit_and_save, open_source, start_job


def train(
    train: Data,
    *,
    model_dir: PathLike,
    dev: Data | None = None,
    test: Data | None = None,
    unlabeled: Texts | None = None,
    teacher: PathLike | None = None,
    rules: RuleSource | None = None,
    overwrite: bool = False,
    keep_shared: bool = False,
    **settings: Any,
) -> Tagger:
    """Trains a tagger and saves it. An unfinished run in `model_dir` resumes if its data and settings are the same.

        >>> tagger = tfner.train("examples.txt", model_dir="model")
        >>> tagger.training["recipe"]
        'probe'

    Args:
        train: Labelled data: a path, or records.
        model_dir: A new or empty folder.
        dev: Chooses the best epoch and the temperature. If None, part of `train` is held out.
        test: Scored once, at the end. The scores are in the tagger's `training["test"]`.
        unlabeled: Text for self-training: a path, texts or records.
        teacher: A model that labels `unlabeled`, in place of one trained first on `train`.
        rules: Terms and patterns to save with the model: a file, or a list of dicts.
        overwrite: Whether to replace a finished model, or an unfinished run that differs.
        keep_shared: Whether texts of `dev` and `test` that `train` has too are scored all the same.
        **settings: The other flags of `tfner train`.
    """
    given, (reading, fields) = TRAIN.check(settings, ReadOptions, FieldOptions)
    if teacher is not None and unlabeled is None:
        raise UserError("--teacher has nothing to label. Add --unlabeled.")
    if unlabeled is None and fields != FieldOptions():
        log.warning("--text_field and --id_field have no effect, and are ignored: they need --unlabeled.")
    with open_run(model_dir, given, overwrite=overwrite) as run:
        records = read_labelled(run.local(train), reading, "--train", needs_entities=True)
        added_rules = read_rules(run.local(rules))
        dev_records = read_held_out(run.local(dev), reading, "--dev", records, keep_shared=keep_shared)
        test_records = read_held_out(run.local(test), reading, "--test", records, keep_shared=keep_shared)
        words = count_labelled_words(records)
        plan = TRAIN.plan(Request(given, words, dev is not None, unlabeled is not None, teacher is not None))
        data = _divide(records, dev_records, plan)
        measured = [*data.dev, *test_records]
        texts = [] if unlabeled is None else read_unlabeled(run.local(unlabeled), reading, fields, measured)
        if teacher is not None:
            data = data._replace(other_model=_check_teacher(run.read_manifest(teacher, "--teacher"), data, plan))

        source = open_source(run, plan, data.examples.written_words())
        job = start_job(run, plan, data, source, train=records, dev=dev_records, unlabeled=texts)
        job.data = data._replace(unlabeled=sentences(texts, data.examples.pattern))
        report_data(data, is_dev_given=dev is not None, dev_share=plan.settings["dev_share"])
        tagger = fit_and_save(job, plan, data.dev, test_records, added_rules)
    if measured or data.folds:
        log.info(describe_estimate("--test" if test_records else "--train" if dev is None else "--dev"))
    return tagger


def count_labelled_words(records: Sequence[Record]) -> int:
    pattern = pattern_for(records)
    return sum(len(word_offsets(record, pattern)) for record in records)


def _divide(records: list[Record], dev: list[Record], plan: Plan) -> TrainingData:
    """Makes the examples. If `dev` is empty, it also holds out a dev set or folds, as the recipe prefers."""
    pattern, settings = pattern_for(records), plan.settings
    if not dev and not plan.recipe.cross_validates:
        records, dev = split_dev(records, settings["seed"], settings["dev_share"])
    examples = Examples(records, pattern)
    examples.check("--train", settings["scheme"])
    folds = [] if dev else plan.recipe.folds(examples.records, settings)
    if settings["target_recall"] is not None and not (dev or folds):
        raise UserError("--target_recall needs held-out records. Give --dev, or more labels and a --dev_share above 0.")
    return TrainingData(examples, dev=dev, folds=folds)


def _check_teacher(teacher: ModelFiles, data: TrainingData, plan: Plan) -> ModelFiles:
    """Refuses a teacher whose soft labels would not fit the student's tags."""
    theirs, ours = (quoted(listed(types)) for types in (teacher.manifest["types"], data.examples.types))
    if teacher.manifest["types"] != data.examples.types:
        raise UserError(f"--teacher has the types {theirs}, and --train has {ours}.")
    if (theirs := teacher.manifest["model"]["scheme"]) != (ours := plan.settings["scheme"]):
        raise UserError(f"--scheme is {ours!r}, but that of --teacher is {theirs!r}. Give the teacher's.")
    return teacher
