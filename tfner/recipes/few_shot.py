"""The recipe for some hundred sentences: start from a probe, then fine-tune briefly with swapped mentions.

There are too few records to keep a dev set out of the saved model. So one fold is held out of the first epochs only.
The model is then measured and calibrated on it, and the last epochs learn from all records.
"""

from collections.abc import Sequence

from tfner.core.messages import counted, log
from tfner.core.settings import Settings
from tfner.corpus import splits
from tfner.corpus.records import Record
from tfner.heads.calibration import Calibration
from tfner.recipes.base import FitResult, Job, Request
from tfner.recipes.finetune import FineTuning, as_if_finished, fine_tune

_MAX_WORDS = 12_000  # With more, plain fine-tuning needs no such help.
_WORDS_PER_RUN = 24_000  # Fewer words get more epochs, for a run of about the same length.
_EPOCHS = range(3, 9)
_LATE_SHARE = 1 / 3  # Of the epochs. They include the held-out fold.


class FewShotFineTuning(FineTuning):
    variant = " for few examples"
    cross_validates = True

    def suits(self, request: Request) -> bool:
        return request.allows_few_shot and request.words <= _MAX_WORDS

    def defaults(self, request: Request) -> Settings:
        epochs = min(_EPOCHS, key=lambda epochs: abs(epochs * request.words - _WORDS_PER_RUN))
        head = {"head_layers": 5, "start_penalty": 1.5, "head_start": "probe", "head_learning_rate": 1e-4}
        loop = {"epochs": epochs, "learning_rate": 1e-4, "batch_size": 8, "join_rate": 0.0, "swap_rate": 0.5}
        return {**head, **loop, "dev_share": 0.2}

    def folds(self, records: Sequence[Record], settings: Settings) -> list[list[Record]]:
        """Returns one fold: --dev_share of the records or, if that has too few entities, a fifth of them."""
        held_out = splits.split_dev(records, settings["seed"], settings["dev_share"])[1]
        return [held_out] if held_out else five_folds(records, settings)[:1]

    def fit(self, job: Job) -> FitResult:
        if not job.data.folds:
            return super().fit(job)
        tagger = job.new_tagger()
        head = tagger.network.head
        stage = job.run.stage("fold")
        examples = job.data.examples
        held_out = job.data.folds[0]
        epochs = max(job.settings["epochs"], 2)
        if epochs > job.settings["epochs"]:
            log.warning("--epochs is 1, but this run needs 2 to measure the model. For only one, add --dev_share=0.")
        first_epochs = epochs - max(round(epochs * _LATE_SHARE), 1)
        log.info(
            f"Holding {counted(len(held_out), 'record')} out until epoch {first_epochs} of {epochs} ends, to measure "
            "and calibrate the model at that point. It then learns from all records."
        )

        def measure(done: int) -> None:
            if done == first_epochs:
                with as_if_finished(job, tagger):
                    scores = head.calibrate(held_out, tagger.predict(held_out).decode, job.settings["target_recall"])
                    stage.save_result([head.calibration, scores])

        by_epoch = first_epochs * [examples.without(held_out)] + (epochs - first_epochs) * [examples]
        loop = fine_tune(job, job.run.stage(), tagger, by_epoch, after_epoch=measure)
        calibration, scores = stage.read_result()
        head.calibration = Calibration(*calibration)
        return FitResult(tagger, loop, cross_validation=scores)


def five_folds(records: Sequence[Record], settings: Settings) -> list[list[Record]]:
    """Divides the records into five folds, or into none if --dev_share is 0 or too few records have an entity."""
    folds = splits.folds(records, settings["seed"]) if settings["dev_share"] else []
    return [[records[index] for index in fold] for fold in folds]
