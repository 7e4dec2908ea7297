"""The recipe for plenty of data: train the whole network on the gold labels. Several other recipes build on it."""

import contextlib
import gc
from collections.abc import Callable, Iterator, Sequence

from tfner.core.messages import counted
from tfner.core.settings import Options, option
from tfner.corpus.records import Record
from tfner.recipes.base import LOOP_OPTIONS, TRAIN_OPTIONS, FitResult, Groups, Job, Recipe, Request
from tfner.recipes.probing.fitting import NameOptions, check_probe, open_regression
from tfner.runs.stage import LoopResult, Stage
from tfner.runs.workspace import TrainingFailed
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Example, Examples
from tfner.training.options import AugmentationOptions, BatchOptions, EpochOptions


class HeadStartOptions(Options):
    """Fine-tuning."""

    head_start: str = option("random", "What fine-tuning starts the head from.", choices=("random", "probe"))


class FineTuning(Recipe):
    name = "finetune"
    options: Groups = (*TRAIN_OPTIONS, *LOOP_OPTIONS, EpochOptions, BatchOptions, AugmentationOptions)
    options += (HeadStartOptions, NameOptions)

    def check(self, request: Request) -> None:
        if request.given.get("head_start") == "probe":
            check_probe(request)

    def fit(self, job: Job) -> FitResult:
        tagger = job.new_tagger()
        return FitResult(tagger, fine_tune(job, job.run.stage(), tagger, job.data.examples))


def fine_tune(
    job: Job,
    stage: Stage,
    tagger: Tagger,
    data: Examples | list[Examples],
    soft_labelled: Sequence[Example] = (),
    after_epoch: Callable[[int], None] | None = None,
) -> LoopResult:
    """Trains a tagger on the examples, or on each epoch's own, and on a teacher's soft labels."""
    from tfner.training.loop import planned_epochs, run_epochs
    from tfner.training.objectives import MixedLabels, Objective, Supervised

    network = tagger.network
    by_epoch = data if isinstance(data, list) else []
    examples = data[0] if isinstance(data, list) else data
    objective: Objective = Supervised(network, job.settings, lambda epoch: [by_epoch[epoch] if by_epoch else examples])
    epochs = len(by_epoch) or planned_epochs(objective)
    if soft_labelled:
        objective = MixedLabels(network, job.settings, examples, soft_labelled, epochs)
    if job.settings["head_start"] == "probe":
        open_regression(job, tagger, examples).fit()
        stage.devices.copy_from_chief([weight.value for weight in network.head.weights])

    def dev_f1() -> float:
        with as_if_finished(job, tagger):
            return tagger.dev_f1(job.data.dev)

    result = run_epochs(objective, stage, epochs, dev_f1 if job.data.dev else None, after_epoch=after_epoch)
    gc.collect()  # Frees the optimizer's state, which traced functions hold in cycles.
    network.head.penalise_starts(job.settings["start_penalty"])
    check_finds_entities(tagger, examples.as_tokenised, no_entities_error(len(result.history)))
    return result


@contextlib.contextmanager
def as_if_finished(job: Job, tagger: Tagger) -> Iterator[None]:
    """Makes a model that is still training tag as it would if it were saved now, and then restores its head."""
    head = tagger.network.head
    weights = head.get_weights()
    calibration = head.calibration
    head.penalise_starts(job.settings["start_penalty"])
    yield
    head.set_weights(weights)
    head.calibration = calibration


def check_finds_entities(tagger: Tagger, examples: Sequence[Example], error: TrainingFailed) -> None:
    """Raises `error` if the tagger finds no entity in the examples that have spans or soft labels."""
    texts = [" ".join(example.words) for example in examples if example.spans or example.soft_labels is not None]
    for first in range(0, len(texts), 32):  # The first few usually decide it.
        if any(record.entities for record in tagger.tag_records(map(Record, texts[first : first + 32]))):
            return
    raise error


def no_entities_error(epochs: int = 0) -> TrainingFailed:
    advice = f"Train for more than {counted(epochs, 'epoch')} (--epochs), or check" if epochs else "Check"
    found = "the model finds no entity in its own training text, so it was not saved"
    return TrainingFailed(f"Training failed: {found}. {advice} the labels.")
