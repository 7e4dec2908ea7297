"""`tfner.train`: reads the data, chooses a recipe, fits it, calibrates the model and saves it."""

from collections.abc import Sequence
from typing import Any

from tfner.core.files import PathLike
from tfner.core.messages import UserError, listed, log, quoted, warn_ignored
from tfner.core.model_folder import ModelFiles
from tfner.corpus.records import Record
from tfner.corpus.splits import count_types, split_dev
from tfner.corpus.words import pattern_for, word_offsets
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.formats.reading import Data, read_labelled
from tfner.models.options import ModelOptions
from tfner.pretrained.source import packaged_names_head
from tfner.recipes.base import Request, TrainingData
from tfner.recipes.plan import TRAIN, Plan
from tfner.recipes.probing.from_names import FromNames
from tfner.recipes.probing.probe import Probe
from tfner.rules.definitions import RuleSource, read_rules
from tfner.runs.run import open_run
from tfner.tagging.tagger import Tagger, word_pattern_of
from tfner.workflows.data_warnings import report_data
from tfner.workflows.inputs import Texts, read_held_out, read_unlabeled
from tfner.workflows.lifecycle import checked_examples, extending_settings, fit_and_save, open_source, start_job
from tfner.workflows.type_list import Types, read_types


def train(
    train: Data | None = None,
    *,
    model_dir: PathLike,
    types: Types | None = None,
    extend: PathLike | None = None,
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
        train: Labelled data: a path, a DataFrame, a Dataset, or a list of records, dicts or typed strings.
            Without it, the model is made from `types` alone.
        model_dir: A new or empty folder.
        types: The types' names, a mapping from labels to descriptions, or a file of `LABEL: description` lines.
            A label of `train` that is not listed is its own name.
        extend: A transformer's model, whose encoder and types the new one keeps. `train` need not label those types.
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
    if train is None and types is None:
        raise UserError("--train is missing. Give labelled examples, or the names of the types as --types.")
    if teacher is not None and unlabeled is None:
        raise UserError("--teacher has nothing to label. Add --unlabeled.")
    if unlabeled is None and fields != FieldOptions():
        log.warning("--text_field and --id_field have no effect, and are ignored: they need --unlabeled.")
    with open_run(model_dir, given, overwrite=overwrite) as run:
        descriptions = read_types(run.local(types))
        earlier = None if extend is None else _check_earlier(run.check_input_model(extend, "--extend"))
        records = [] if train is None else read_labelled(run.local(train), reading, "--train", needs_entities=True)
        added_rules = read_rules(run.local(rules))
        dev_records = read_held_out(run.local(dev), reading, "--dev", records, keep_shared=keep_shared)
        test_records = read_held_out(run.local(test), reading, "--test", records, keep_shared=keep_shared)
        request = Request(
            extending_settings(earlier, given, TRAIN),
            count_labelled_words(records),
            is_dev_given=dev is not None,
            has_unlabeled=unlabeled is not None,
            has_teacher=teacher is not None,
            has_examples=train is not None,
            has_earlier=earlier is not None,
            entities=count_types(records).total(),
        )
        plan = TRAIN.plan(request)
        data = _divide(records, dev_records, plan, earlier)
        texts = read_unlabeled(run.local(unlabeled), reading, fields, [*data.dev, *test_records])
        if teacher is not None:
            data = data._replace(other_model=_check_teacher(run.check_input_model(teacher, "--teacher"), data, plan))

        source = None if earlier else open_source(run, plan, data.examples.written_words())
        names_head = packaged_names_head(earlier.encoder_name) if earlier else getattr(source, "names_head", None)
        data = _with_names(data._replace(names_head=names_head), descriptions, plan)
        job = start_job(run, plan, data, source, train=records, dev=dev_records, unlabeled=texts)
        report_data(data, is_dev_given=dev is not None, dev_share=plan.settings["dev_share"])
        tagger = fit_and_save(job, plan, data.dev, test_records, added_rules)
    if test_records:
        log.info("The F1 describes texts like those of --test.")
    elif dev_records:
        log.info("The F1 describes texts like those of --dev. The run was tuned on them, so it may be a little high.")
    elif data.dev or data.folds:
        log.info(
            "The F1 was measured on held-out examples of --train. Adding hard examples, as suggest does, can lower it "
            "even as the model improves. To follow progress, give a --test drawn at random."
        )
    return tagger


def count_labelled_words(records: Sequence[Record]) -> int:
    pattern = pattern_for(records)
    return sum(len(word_offsets(record, pattern)) for record in records)


def _divide(records: list[Record], dev: list[Record], plan: Plan, earlier: ModelFiles | None) -> TrainingData:
    """Makes the examples. If `dev` is empty, it also holds out a dev set or folds, as the recipe prefers."""
    pattern = word_pattern_of(earlier) if earlier else pattern_for(records)
    settings = plan.settings
    if records and not dev and not plan.recipe.cross_validates:
        records, dev = split_dev(records, settings["seed"], settings["dev_share"])
    examples = checked_examples(records, pattern, earlier, "--train", plan)
    folds = [] if dev else plan.recipe.folds(examples.records, settings)
    if settings["target_recall"] is not None and not (dev or folds):
        raise UserError("--target_recall needs held-out records. Give --dev, or more labels and a --dev_share above 0.")
    return TrainingData(examples, dev=dev, folds=folds, other_model=earlier)


def _with_names(data: TrainingData, descriptions: dict[str, list[str]], plan: Plan) -> TrainingData:
    """Adds the types of --types, and refuses those that would have neither an example nor a name to go by."""
    only_named = descriptions.keys() - set(data.examples.types)
    keeps_prior = isinstance(plan.recipe, Probe | FromNames)
    if only_named and not data.names_head:
        raise UserError(
            f"--types: {plan.settings['encoder']} cannot read names, and these types have no example: "
            f"{listed(only_named)}. Use --encoder=default, small or multilingual, or add examples."
        )
    if only_named and not keeps_prior:
        raise UserError(
            f"--types: training would unlearn the types that have no example: {listed(only_named)}. "
            "Add examples, leave those types out, or write --recipe=probe without --unlabeled."
        )
    if descriptions and not (keeps_prior or "name_weight" in plan.used):
        warn_ignored("types", "only a head that starts from a probe reads names")
        return data
    data.examples.types = sorted({*data.examples.types, *descriptions})
    return data._replace(descriptions=descriptions)


def _check_earlier(earlier: ModelFiles) -> ModelFiles:
    model = ModelOptions.pick(earlier.manifest["model"])
    if "transformer" not in earlier.manifest or model.is_crf:
        raise UserError(f"--extend: {earlier.path} is a BiLSTM or has a CRF. Train it again, on the old and new data.")
    if not model.head_kind.has_probe:
        raise UserError(f"--extend: {earlier.path} has a {model.head} head. Prototypes need `tfner adapt --extend`.")
    return earlier


def _check_teacher(teacher: ModelFiles, data: TrainingData, plan: Plan) -> ModelFiles:
    """Refuses a teacher whose soft labels would not fit the student's head."""
    types = teacher.manifest["types"]
    if types != data.examples.types:
        raise UserError(
            f"--teacher has the types {quoted(listed(types))}, and --train has {quoted(listed(data.examples.types))}."
        )
    for name, value in ModelOptions.pick(teacher.manifest["model"]).soft_label_settings().items():
        if plan.settings[name] != value:
            raise UserError(f"--{name} is {plan.settings[name]!r}, but that of --teacher is {value!r}. Use that.")
    return teacher
