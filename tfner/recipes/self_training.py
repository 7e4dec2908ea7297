"""The self-training of Huang et al. (section 3.3): in each round, a new student learns from a teacher's soft labels."""

import dataclasses
import gc
from collections.abc import Sequence

import numpy as np

from tfner.core.messages import counted, log
from tfner.core.settings import Options, fields_of, option
from tfner.recipes.base import FitResult, Job, Request
from tfner.recipes.finetune import FineTuning, fine_tune
from tfner.runs.stage import LoopResult, Stage
from tfner.tagging.predictions import end_to_end
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Example, count_words


class SelfTrainingOptions(Options):
    """The self-training of Huang et al., on --unlabeled."""

    unlabeled_weight: float = option(0.5, "Weight of the loss on --unlabeled (lambda).", least=0)
    rounds: int = option(1, "Rounds of self-training on --unlabeled.", least=1)


class SelfTraining(FineTuning):
    variant = " with self-training"
    options = (*FineTuning.options, SelfTrainingOptions)

    def suits(self, request: Request) -> bool:
        is_asked_for = request.has_teacher or any(name in request.given for name in fields_of([SelfTrainingOptions]))
        is_allowed = request.has_unlabeled and request.recipe_name != "probe"
        return is_allowed and (is_asked_for or not request.allows_few_shot)

    def check(self, request: Request) -> None:
        request.model.soft_label_settings()  # It refuses a head that has no soft labels.
        super().check(request)

    def fit(self, job: Job) -> FitResult:
        stages = [job.run.stage(f"student-{number}" if number else "") for number in range(job.settings["rounds"] + 1)]
        for number, stage in enumerate(stages[:-1]):
            if stage.read_result() is None:
                teacher = _train_round(job, stages, number)
                save_soft_labels(stage, teacher.tagger, job.data.unlabeled, teacher.loop)
                del teacher
                gc.collect()  # Traced functions hold the teacher in cycles.
        result = _train_round(job, stages, len(stages) - 1)
        result.teachers = [stage.read_result() for stage in stages[:-1]]
        return result


def _train_round(job: Job, stages: Sequence[Stage], number: int) -> FitResult:
    """Trains the student of a round. Round 0 makes the first teacher from the labels alone, unless one was given."""
    data = job.data
    counts = data.examples.word_counts()
    soft_labelled = []
    if number:
        log.info(f"Self-training, round {number} of {job.settings['rounds']}.")
        counts += count_words(data.unlabeled)
        soft_labelled = read_soft_labels(stages[number - 1], data.unlabeled)
    elif data.other_model:
        return FitResult(data.open_other_model())
    tagger = job.new_tagger(counts)
    loop = fine_tune(job, stages[number], tagger, data.examples, soft_labelled)
    if data.dev:
        f1 = max(epoch["dev_f1"] for epoch in loop.history)
        log.info(f"Dev F1 of the {f'student of round {number}' if number else 'first teacher'}: {100 * f1:.2f}.")
    return FitResult(tagger, loop)


def save_soft_labels(
    stage: Stage, teacher: Tagger, examples: Sequence[Example], loop: LoopResult | None, temperature: float = 1.0
) -> None:
    """Saves the teacher's probabilities for the examples, and how its own training went, as the stage's result."""
    log.info(f"Labelling {counted(len(examples), 'sentence')} for a student.")
    if stage.devices.is_chief:
        words, lengths = end_to_end([example.words for example in examples])
        soft_labels = np.zeros((len(words), teacher.network.head.width), np.float16)
        is_break = np.zeros(len(words), bool)
        for place, values in teacher.pipeline.finder.probabilities(words, lengths, is_break, temperature):
            soft_labels[place] = values
        stage.save_result(dataclasses.asdict(loop) if loop else {}, soft_labels=soft_labels)


def read_soft_labels(stage: Stage, examples: Sequence[Example]) -> list[Example]:
    """Returns the examples with the soft labels that `save_soft_labels` saved for them."""
    parts = np.split(stage.read_result("soft_labels"), np.cumsum([len(example.words) for example in examples])[:-1])
    return [example._replace(soft_labels=part) for example, part in zip(examples, parts, strict=True)]
