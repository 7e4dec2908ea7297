"""Distillation: a small student learns a teacher's calibrated probabilities on unlabelled text."""

import gc
import math

from tfner.core.settings import Settings
from tfner.recipes.base import LOOP_OPTIONS, FitResult, HoldOutOptions, Job, Recipe, Request
from tfner.recipes.finetune import check_finds_entities, no_entities_error
from tfner.recipes.self_training import read_soft_labels, save_soft_labels
from tfner.runs.workspace import TrainingFailed
from tfner.training.examples import count_words
from tfner.training.options import BatchOptions, EpochOptions

STUDENT = "bilstm"  # Without --encoder.
_GOLD_SHARE = 0.1  # Labelled examples are repeated until they are this share of an epoch.
_MAX_REPEATS = 10


class Distillation(Recipe):
    name = "distill"
    options = (HoldOutOptions, EpochOptions, BatchOptions, *LOOP_OPTIONS)

    def defaults(self, request: Request) -> Settings:
        """A transformer's are for `small`, which needs a higher rate than the larger ones."""
        is_transformer = "encoder" in request.given and request.model.encoder_kind.is_pretrained
        return {"encoder": STUDENT} | ({"head_layers": 3, "learning_rate": 2e-4} if is_transformer else {})

    def fit(self, job: Job) -> FitResult:
        from tfner.training.loop import planned_epochs, run_epochs
        from tfner.training.objectives import SoftLabels

        data = job.data
        stage = job.run.stage("teacher")
        teacher = data.open_other_model()
        if stage.read_result() is None:
            save_soft_labels(stage, teacher, data.unlabeled, None, teacher.temperature)
        has_gold_dev = any(record.entities is not None for record in data.dev)
        dev = data.dev if has_gold_dev else teacher.predict(data.dev).decode(teacher.calibration)
        head = teacher.network.head
        del teacher
        gc.collect()  # Traced functions hold it in cycles.

        soft_labelled = read_soft_labels(stage, data.unlabeled)
        with_entities = [example for example in soft_labelled if head.has_entity(example.soft_labels)]
        if not with_entities:
            raise TrainingFailed("--teacher finds no entity in --unlabeled. Give text like that which it learned from.")
        gold = [e._replace(soft_labels=head.as_soft_labels(e.spans, len(e.words))) for e in data.examples.as_tokenised]
        repeats = min(math.ceil(_GOLD_SHARE * len(soft_labelled) / max(len(gold), 1)), _MAX_REPEATS)

        student = job.new_tagger(count_words([*gold, *soft_labelled]))
        student.network.head.calibration = head.calibration.for_student()
        objective = SoftLabels(student.network, job.settings, soft_labelled + repeats * gold)
        dev_f1 = (lambda: student.dev_f1(dev)) if any(record.entities for record in dev) else None
        result = run_epochs(objective, job.run.stage("student-1"), planned_epochs(objective), dev_f1)
        check_finds_entities(student, with_entities, no_entities_error(len(result.history)))
        return FitResult(student, result, agreement=student.evaluate(dev) if dev_f1 and not has_gold_dev else None)
