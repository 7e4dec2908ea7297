"""The recipe for very few examples: keep the encoder frozen, and fit only a linear head on its output."""

from collections.abc import Sequence

import numpy as np

from tfner.core.messages import UserError
from tfner.core.settings import Settings
from tfner.corpus.records import Record
from tfner.recipes.base import TRAIN_OPTIONS, FitResult, Job, Recipe, Request
from tfner.recipes.calibration import calibrate
from tfner.recipes.few_shot import FewShotFineTuning, five_folds
from tfner.recipes.finetune import no_entities_error
from tfner.recipes.probing.known_mentions import known_tags
from tfner.recipes.probing.logistic_regression import (
    check_probe,
    encode_words,
    fit_head,
    fit_probe,
    gold_tags,
    merge_unlabelled,
    predict_from,
    record_sizes,
)
from tfner.recipes.probing.priors import NameOptions, logits_of, open_prior
from tfner.tagging.predictions import Predictions
from tfner.tagging.tagger import Tagger

# With so few words or entities, fine-tuning takes eight times as long and gains nothing. See docs/benchmarks.md.
_MAX_AUTO_WORDS, _MAX_AUTO_ENTITIES = 1500, 400


class Probe(Recipe):
    name, options, cross_validates = "probe", (*TRAIN_OPTIONS, NameOptions), True

    def suits(self, request: Request) -> bool:
        """Under `auto`, a CRF or a setting that only fine-tuning uses, such as --epochs, asks for fine-tuning."""
        (_, of_tuning), (_, of_probe) = FewShotFineTuning().resolve(request), self.resolve(request)
        asks_for_tuning = request.model.is_crf or bool((of_tuning - of_probe - {"precision"}) & request.given.keys())
        has_few = request.entities is not None and request.entities <= _MAX_AUTO_ENTITIES
        is_small = FewShotFineTuning().suits(request) and (has_few or request.words <= _MAX_AUTO_WORDS)
        return request.recipe_name == "probe" or (is_small and not asks_for_tuning)

    def check(self, request: Request) -> None:
        check_probe(request)
        request.model.refuse_crf("a probe learns")
        if (strategy := request.given.get("strategy", "single")) != "single":
            raise UserError(f"--strategy is {strategy!r}, but --recipe=probe runs on one device. Leave one flag out.")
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
    from tfner.models.heads import start_scores

    examples, head, prior = job.data.examples, tagger.network.head, open_prior(job, tagger, earlier)
    states, gold = encode_words(tagger, examples), gold_tags(examples, prior.tags)
    known = known_tags(tagger, examples, states, prior, earlier.temperature) if earlier else np.zeros_like(gold)
    gold = np.where(gold > 0, gold, known)
    fit_head(tagger, states, gold, prior)
    penalties = start_scores(prior.tags, job.settings["start_penalty"]) * prior.is_new  # An earlier type has its own.
    head.bias.assign_add(penalties)
    logits = head(states).numpy()

    def predict() -> Predictions:
        merged = merge_unlabelled(logits, prior)
        merged[known > 0, 0] = merged.max() + 1e3  # Only the user's own labels are scored.
        return predict_from(tagger, examples, merged)

    if not any(record.entities for record in predict().decode()):
        raise no_entities_error()
    if not job.data.folds:
        return FitResult(tagger)

    record_ids = np.repeat(list(map(id, examples.records)), record_sizes(examples))
    for fold in job.data.folds:  # Gives each word the logits of a head that is fitted to the other folds.
        is_held = np.isin(record_ids, list(map(id, fold)))
        logits[is_held] = logits_of(fit_probe(states[~is_held], gold[~is_held], prior), states[is_held]) + penalties
    calibration = calibrate(examples.records, predict(), job.settings["target_recall"])
    return FitResult(tagger, cross_validation=calibration.apply_to(tagger))
