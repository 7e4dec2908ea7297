"""The recipe for very few examples: keep the encoder frozen, and fit only a linear head on its output."""

from collections.abc import Sequence

import numpy as np

from tfner.core.messages import UserError
from tfner.core.settings import Settings
from tfner.corpus.records import Record
from tfner.recipes.base import TRAIN_OPTIONS, FitResult, Job, Recipe, Request
from tfner.recipes.few_shot import FewShotFineTuning, five_folds
from tfner.recipes.finetune import no_entities_error
from tfner.recipes.probing.fitting import NameOptions, check_probe, open_regression, predict_from, record_sizes
from tfner.recipes.probing.known_mentions import add_known_mentions
from tfner.tagging.tagger import Tagger

# With so few words or entities, fine-tuning takes eight times as long and gains nothing. See docs/benchmarks.md.
_MAX_AUTO_WORDS = 1500
_MAX_AUTO_ENTITIES = 400


class Probe(Recipe):
    name = "probe"
    options = (*TRAIN_OPTIONS, NameOptions)
    cross_validates = True

    def suits(self, request: Request) -> bool:
        """Under `auto`, a CRF or a setting that only fine-tuning uses, such as --epochs, asks for fine-tuning."""
        _, of_tuning = FewShotFineTuning().resolve(request)
        _, of_probe = self.resolve(request)
        asks_for_tuning = request.model.is_crf or bool((of_tuning - of_probe - {"precision"}) & request.given.keys())
        has_few = request.entities is not None and request.entities <= _MAX_AUTO_ENTITIES
        is_small = FewShotFineTuning().suits(request) and (has_few or request.words <= _MAX_AUTO_WORDS)
        return request.recipe_name == "probe" or (is_small and not asks_for_tuning)

    def check(self, request: Request) -> None:
        check_probe(request)
        request.model.refuse_crf("a probe learns")
        request.require("--recipe=probe runs on one device", strategy="single")
        if request.has_teacher:
            raise UserError("--teacher takes the place of the probe. Leave one of them out.")

    def defaults(self, request: Request) -> Settings:
        return {"head_layers": 5, "start_penalty": 1.5}

    def folds(self, records: Sequence[Record], settings: Settings) -> list[list[Record]]:
        return five_folds(records, settings)

    def fit(self, job: Job) -> FitResult:
        return fit_and_measure(job, job.new_tagger())


def fit_and_measure(job: Job, tagger: Tagger, earlier: Tagger | None = None) -> FitResult:
    """Fits the tagger's head. If the job has folds, heads that are fitted without each measure and calibrate it."""
    examples = job.data.examples
    regression = open_regression(job, tagger, examples, job.settings["start_penalty"], earlier)
    if earlier:
        add_known_mentions(regression, tagger, examples, earlier)
    regression.fit()
    tagged = predict_from(tagger, examples, regression.outputs()).decode(tagger.calibration)
    if not any(record.entities for record in tagged):
        raise no_entities_error()
    if not job.data.folds:
        return FitResult(tagger)

    record_ids = np.repeat(list(map(id, examples.records)), record_sizes(examples))
    outputs = regression.outputs(np.isin(record_ids, list(map(id, fold))) for fold in job.data.folds)
    decode = predict_from(tagger, examples, outputs).decode
    scores = tagger.network.head.calibrate(examples.records, decode, job.settings["target_recall"])
    return FitResult(tagger, cross_validation=scores)
