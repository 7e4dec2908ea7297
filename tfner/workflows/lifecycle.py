"""The steps between reading the data and returning the model, which every command that makes a model takes."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tfner.core.files import json_checksum
from tfner.core.messages import log, warn_ignored
from tfner.core.model_folder import ModelFiles
from tfner.core.settings import Settings
from tfner.corpus.records import Record
from tfner.corpus.words import CHARACTER_PATTERN
from tfner.heads.calibration import report_recall
from tfner.models.encoders.kinds import EncoderSource
from tfner.models.options import ModelOptions
from tfner.pretrained.source import Pretrained
from tfner.pretrained.vocabularies import segmenter_of
from tfner.recipes.base import FitResult, Job, TrainingData
from tfner.recipes.plan import Command, Plan
from tfner.rules.definitions import Rule
from tfner.rules.rule_set import RuleSet
from tfner.runs.fingerprint import records_checksum
from tfner.runs.run import Run
from tfner.tagging.tagger import Tagger, open_tagger
from tfner.training.examples import Examples, sentences


def extending_settings(earlier: ModelFiles | None, given: Settings, command: Command) -> Settings:
    """Returns the user's settings, overruled by those of the model that --extend names."""
    if earlier is None:
        return given
    model = {"head_layers": 1} | earlier.manifest["model"]
    kept = {name: value for name, value in model.items() if name in command.fields and "dropout" not in name}
    for name in kept.keys() & given.keys():
        warn_ignored(name, "--extend keeps that of its model")
    if kept.get("head") == "linear":
        kept.pop("distance", None)
    return {**given, **kept}


def checked_examples(
    records: list[Record], pattern: str, earlier: ModelFiles | None, flag: str, plan: Plan
) -> Examples:
    """Makes the examples, which also have the types of the model that --extend names."""
    inherited = earlier.manifest if earlier else {}
    examples = Examples(records, pattern, multiline_types=inherited.get("multiline_types", ()))
    if records:
        examples.check(flag, plan.model)
    examples.types = sorted({*examples.types, *inherited.get("types", ())})
    return examples


def open_source(run: Run, plan: Plan, words: Iterable[str] = ()) -> EncoderSource | None:
    """Opens and checks the files that the encoder starts from, given the words that it will be trained on."""
    local_paths = {name: run.local(plan.settings[name]) for name in plan.command.paths}
    return ModelOptions.pick(plan.settings).encoder_kind.open_source({**plan.settings, **local_paths}, words)


def start_job(run: Run, plan: Plan, data: TrainingData, source: EncoderSource | None, **inputs: Any) -> Job:
    """Starts the run, and says what it will train. `inputs` has each flag's records, or a checksum of them.

    The job's data gets the sentences of `unlabeled`, which only TensorFlow can split.
    """
    plan.warn_of_ignored()
    # An input that is absent keeps its key, so that resuming notices one that was dropped.
    checksums: dict[str, Any] = {"types": json_checksum(data.descriptions), "teacher": None, "extend": None}
    for flag, value in inputs.items():
        checksums[flag] = value if isinstance(value, str) else records_checksum(value)
    if other := data.other_model:
        checksums[other.flag.removeprefix("--")] = [other.manifest["files"], other.manifest["temperature"]]
    run.start(plan.fingerprint(checksums | (source.checksums if source else {})))

    from tfner.models.precision import training_dtype

    settings = {**plan.settings, "precision": training_dtype(plan.training_precision).name}
    model = ModelOptions.pick(settings)
    seed = f", seed {settings['seed']}" if "seed" in plan.used else ""
    log.info(
        f"Model: encoder {model.encoder}, {model.describe_head()}, "
        f"recipe {plan.recipe.name}{plan.recipe.variant}, precision {settings['precision']}{seed}."
    )
    data.examples.segmenter = _segmenter(data, source)
    unlabeled = sentences(inputs.get("unlabeled", ()), data.examples.pattern, data.examples.segmenter)
    return Job(run, settings, data._replace(unlabeled=unlabeled), source)


def _segmenter(data: TrainingData, source: EncoderSource | None) -> str:
    """Returns the word segmenter of the teacher or of the extended model, or else the one that suits the encoder."""
    if data.other_model:
        return data.other_model.segmenter
    if isinstance(source, Pretrained) and data.examples.pattern != CHARACTER_PATTERN:
        return segmenter_of(source.vocabulary)
    return ""


def fit_and_save(
    job: Job, plan: Plan, dev: Sequence[Record] = (), test: Sequence[Record] = (), rules: Sequence[Rule] = ()
) -> Tagger:
    """Fits the plan's recipe, calibrates the model on `dev`, scores it on `test`, and saves it with its results.

    The model gets the `rules`, and those of its teacher or of the model that it extends. Only `test` sees them.
    """
    other = job.data.other_model
    rule_set = RuleSet.from_json(other.rules if other else {}).plus(rules, job.data.examples.pattern)
    result = plan.recipe.fit(job)
    return finish_and_save(job.run, result, describe_settings(job, plan), dev, test, rule_set, is_int8=plan.is_int8)


def finish_and_save(
    run: Run,
    result: FitResult,
    settings: dict[str, Any],
    dev: Sequence[Record],
    test: Sequence[Record],
    rules: RuleSet,
    *,
    is_int8: bool,
) -> Tagger:
    """Does what `fit_and_save` does after the fit. The `settings` are saved with the model."""
    if is_int8:
        result.tagger = open_tagger(result.tagger.to_files(), "int8")
    tagger = dataclasses.replace(result.tagger, rules=rules)
    target_recall = settings.get("target_recall")
    if dev:
        result.dev = tagger.network.head.calibrate(dev, tagger.predict(dev).decode, target_recall)
    scores = result.dev or result.cross_validation
    if target_recall is not None and scores:
        report_recall(scores, tagger.calibration, target_recall)
    if test:
        result.test = tagger.evaluate(test)
    tagger = dataclasses.replace(tagger, training=settings | result.to_json())
    run.finish(tagger.to_files)
    epoch = f" of epoch {result.loop.best_epoch}" if result.loop else ""
    quantised = ", quantised to int8," if tagger.precision == "int8" else ""
    log.info(f"Saved the model{epoch}{quantised} in {run.model_dir}.")
    return tagger


def describe_settings(job: Job, plan: Plan) -> dict[str, Any]:
    """Returns the settings to save with a model. Files keep only their names, so that no path is revealed."""
    settings = {name: value for name, value in plan.used.items() if name != "encoder"}
    settings |= {name: [Path(path).name for path in settings[name]] for name in plan.command.paths if name in settings}
    return settings | {"recipe": plan.recipe.name, "precision": job.settings["precision"]}
