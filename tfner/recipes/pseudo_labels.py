"""Self-training under `--recipe=auto`: a finished model learns on from its own entities in unlabelled text.

Relearning its own answers would teach it nothing. So mentions are swapped between the sentences, and the student has to
find each one in contexts where the teacher never saw it.
"""

from collections.abc import Sequence

import numpy as np

from tfner.core.messages import counted, log
from tfner.core.settings import Settings
from tfner.corpus.records import Record
from tfner.heads.calibration import match_calibration
from tfner.recipes.base import LOOP_OPTIONS, FitResult, Job, Recipe, Request
from tfner.scoring.f1 import score
from tfner.tagging.tagger import Tagger
from tfner.training.batching import shuffled
from tfner.training.examples import Examples, as_records
from tfner.training.options import AugmentationOptions, BatchOptions, OptimizerOptions

STUDENT_DEFAULTS = {"learning_rate": 5e-5, "head_learning_rate": 1e-4}
STUDENT_DEFAULTS |= {"batch_size": 16, "join_rate": 0.0, "swap_rate": 0.5}
_STUDENT_OPTIONS = (OptimizerOptions, BatchOptions, AugmentationOptions)
_MIN_WORDS = 1000  # Of unlabelled text.
_MAX_WORDS = 30_000  # If more words are labelled, as many as those are used.
_MAX_HELD_OUT = 150
_GOLD_SHARE = 0.25  # The labelled examples are repeated until there are this many for each unlabelled one.
# An entity that the teacher misses would be taught as none, which costs more than a doubtful one does. So the teacher
# labels with this caution, in log odds: an entity needs about half the odds that it usually does.
_LABELLING_CAUTION = 0.7
_MIN_AGREEMENT = 0.6  # F1 against the teacher. A student that is further from it has drifted.


class PseudoLabelling(Recipe):
    """Runs the `teacher` recipe, and then one epoch on that model's pseudo-labels."""

    def __init__(self, teacher: Recipe) -> None:
        self.teacher = teacher
        self.name = teacher.name
        self.cross_validates = teacher.cross_validates
        self.variant = f"{teacher.variant} with pseudo-labels"
        self.options = (*teacher.options, *LOOP_OPTIONS, *_STUDENT_OPTIONS)

    def suits(self, request: Request) -> bool:
        return request.has_unlabeled and self.teacher.suits(request)

    def check(self, request: Request) -> None:
        self.teacher.check(request)

    def defaults(self, request: Request) -> Settings:
        """Adds `student`, the values that the student's epoch takes in place of the teacher's."""
        values = {**request.model.encoder_kind.defaults, **STUDENT_DEFAULTS, **request.given}
        student = {name: value for group in _STUDENT_OPTIONS for name, value in vars(group.pick(values)).items()}
        return {**self.teacher.defaults(request), "student": student}

    def folds(self, records: Sequence[Record], settings: Settings) -> list[list[Record]]:
        return self.teacher.folds(records, settings)

    def fit(self, job: Job) -> FitResult:
        texts = _choose_texts(job)
        result = self.teacher.fit(job)
        result.student = _train_student(job, result.tagger, texts) if texts else None
        if result.student and result.cross_validation:
            log.info("The cross-validated scores are those of the model before it learned from --unlabeled.")
        return result


def _choose_texts(job: Job) -> list[Record]:
    """Returns distinct unlabelled sentences in a random order, or none if there are too few to learn from."""
    distinct = shuffled(list({tuple(row.words): row for row in job.data.unlabeled}.values()), [job.settings["seed"]])
    totals = np.cumsum([len(example.words) for example in distinct])
    if totals[-1] < _MIN_WORDS:
        log.warning(f"--unlabeled is not used: its different sentences have fewer than {_MIN_WORDS:,} words.")
        return []
    limit = max(_MAX_WORDS, sum(len(example.words) for example in job.data.examples.as_tokenised))
    return as_records(distinct[: np.searchsorted(totals, limit, "right")])


def _train_student(job: Job, tagger: Tagger, texts: list[Record]) -> dict[str, float] | None:
    """Turns the tagger into its student. If the student fails its checks, the teacher is restored and None returned."""
    from tfner.training.loop import run_epochs
    from tfner.training.objectives import Supervised

    log.info(f"Labelling {counted(len(texts), 'sentence')} of --unlabeled, to learn from.")
    network = tagger.network
    gold = job.data.examples
    dev = job.data.dev
    cut = min(len(texts) // 5, _MAX_HELD_OUT)
    calibration = tagger.calibration
    teacher = tagger.predict(texts[:cut]).decode
    teacher_f1 = tagger.dev_f1(dev) if dev else 0.0
    labelled = tagger.predict(texts[cut:]).decode(calibration.with_caution(_LABELLING_CAUTION))
    repeats = max(round(_GOLD_SHARE * len(labelled) / len(gold.as_tokenised)), 1)
    both = Examples(labelled + repeats * gold.records, gold.pattern, gold.types, segmenter=gold.segmenter)

    teacher_weights = network.get_weights()
    objective = Supervised(network, {**job.settings, **job.settings["student"]}, lambda _: [both])
    run_epochs(objective, job.run.stage("student-1"), epochs=1)
    for weight, before in zip(network.weights, teacher_weights, strict=True):
        weight.assign((weight.numpy() + before) / 2)  # The mean of the two gains as much, and drifts less.
    student = tagger.predict(texts[:cut]).decode
    unbiased = calibration.with_caution(0)
    agreement = score(teacher(unbiased), student(unbiased)).f1
    if agreement < _MIN_AGREEMENT or (dev and tagger.dev_f1(dev) < teacher_f1):
        reason = f"agrees with it on only {agreement:.0%}" if agreement < _MIN_AGREEMENT else "has a lower dev F1"
        log.warning(f"--unlabeled did not help: the model from --train alone is kept, as its student {reason}.")
        network.set_weights(teacher_weights)
        return None
    has_target = job.settings["target_recall"] is not None
    network.head.calibration = match_calibration(teacher, student, calibration, has_target=has_target)
    return {"sentences": len(labelled), "agreement": agreement}
