"""`tfner.distill`: trains a small, fast model to tag as a larger model does."""

import itertools
from typing import Any

from tfner.core.files import PathLike
from tfner.core.messages import UserError, listed, quoted
from tfner.core.settings import Settings
from tfner.corpus.splits import count_types, split_texts, text_key
from tfner.formats.options import FieldOptions, ReadOptions
from tfner.formats.reading import Data, read_labelled
from tfner.models.encoders.kinds import encoder_kind
from tfner.models.options import ModelOptions
from tfner.recipes.base import Request, TrainingData
from tfner.recipes.distillation import STUDENT
from tfner.recipes.plan import DISTILL
from tfner.runs.run import open_run
from tfner.tagging.tagger import Tagger, word_pattern_of
from tfner.training.examples import Examples, as_records, sentences
from tfner.workflows.inputs import Texts, read_held_out, read_unlabeled
from tfner.workflows.lifecycle import fit_and_save, open_source, start_job


def distill(
    teacher: PathLike,
    *,
    unlabeled: Texts,
    model_dir: PathLike,
    train: Data | None = None,
    dev: Data | None = None,
    test: Data | None = None,
    overwrite: bool = False,
    keep_shared: bool = False,
    **settings: Any,
) -> Tagger:
    """Trains a BiLSTM, or another `encoder`, to tag as a teacher does, and saves it. An unfinished run resumes.

        >>> student = tfner.distill("model", unlabeled="texts.txt", model_dir="student")

    Args:
        teacher: The folder of any model. The student has its types, its scheme and its bias on O.
        unlabeled: A path, texts or records.
        model_dir: A new or empty folder.
        train: Labelled data to learn from as well, such as the teacher's own.
        dev: Labelled data that chooses the best epoch and the temperature. If None, agreement with the teacher on some
            of `unlabeled` chooses the epoch.
        test: Scored once, at the end.
        overwrite: Whether to replace a finished model, or an unfinished run that differs.
        keep_shared: Whether texts of `dev` and `test` that `train` has too are scored all the same.
        **settings: The other flags of `tfner distill`.
    """
    settings["encoder"] = settings.get("encoder") or STUDENT
    given, (reading, fields) = DISTILL.check(settings, ReadOptions, FieldOptions)
    with open_run(model_dir, given, overwrite=overwrite) as run:
        gold = [] if train is None else read_labelled(run.local(train), reading, "--train")
        dev_records = read_held_out(run.local(dev), reading, "--dev", gold, keep_shared=keep_shared)
        test_records = read_held_out(run.local(test), reading, "--test", gold, keep_shared=keep_shared)
        texts = read_unlabeled(run.local(unlabeled), reading, fields, [*dev_records, *test_records])
        files = run.check_input_model(teacher, "--teacher")
        types = files.manifest["types"]
        shared = ModelOptions.pick(files.manifest["model"]).soft_label_settings()
        if unknown := listed(count_types(gold).keys() - types):
            raise UserError(f"--train has types that --teacher lacks: {quoted(unknown)}. Remove or rename them.")
        plan = DISTILL.plan(Request(given | shared, is_dev_given=dev is not None))
        examples = Examples(gold, word_pattern_of(files), types, files.manifest["multiline_types"])
        examples.report("--train", plan.model)

        run.environment = encoder_kind(files.encoder_name).training_environment  # The teacher is the slower of the two.
        words = itertools.chain(examples.written_words(), Examples(texts, examples.pattern).written_words())
        data = TrainingData(examples, dev=dev_records, other_model=files)
        job = start_job(run, plan, data, open_source(run, plan, words), train=gold, dev=dev_records, unlabeled=texts)
        if not dev_records:
            job.data = _hold_out(job.data, plan.settings)
        return fit_and_save(job, plan, dev_records, test_records)


def _hold_out(data: TrainingData, settings: Settings) -> TrainingData:
    """Splits off the sentences on which agreement with the teacher chooses the best epoch."""
    kept, held_out = split_texts(as_records(data.unlabeled), settings["seed"], settings["dev_share"])
    learned = set(map(text_key, as_records(data.examples.as_tokenised)))
    return data._replace(
        unlabeled=sentences(kept, data.examples.pattern, data.examples.segmenter),
        dev=[record for record in held_out if text_key(record) not in learned],
    )
