"""The steps between reading the data and returning the model, which every command that makes a model takes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tfner.core.files import json_checksum
from tfner.core.messages import log, warn_ignored
from tfner.core.model_folder import ModelFiles
from tfner.core.settings import Settings
from tfner.corpus.records import Record
from tfner.corpus.words import CHARACTER_PATTERN
from tfner.models.encoders.kinds import EncoderSource
from tfner.models.options import ModelOptions
from tfner.pretrained.source import Pretrained
from tfner.pretrained.vocabularies import segmenter_of
from tfner.recipes.base import Job, TrainingData
from tfner.recipes.calibration import calibrate, report_recall
from tfner.recipes.plan import Command, Plan
from tfner.rules.definitions import Rule
from tfner.rules.rule_set import RuleSet
from tfner.runs.fingerprint import records_checksum
from tfner.runs.run import Run
from tfner.tagging.tagger import Tagger, open_tagger


def settings_to_keep(earlier: ModelFiles, given: Settings, command: Command) -> dict[str, Any]:
    """Returns the settings of the model that --extend names, which win over the user's."""
    model = {"head_layers": 1} | earlier.manifest["model"]
    model = {name: value for name, value in model.items() if name in command.fields and "dropout" not in name}
    for name in model.keys() & given.keys():
        warn_ignored(name, "--extend keeps that of its model")
    return {name: value for name, value in model.items() if name != "distance" or model.get("head") != "linear"}


def open_source(run: Run, plan: Plan, words: Iterable[str] = ()) -> EncoderSource | None:
    """Opens and checks the files that the encoder starts from, given the words that it will be trained on."""
    local_paths = {name: run.local(plan.settings[name]) for name in plan.command.paths}
    return ModelOptions.pick(plan.settings).encoder_kind.open_source({**plan.settings, **local_paths}, words)


def start_job(run: Run, plan: Plan, data: TrainingData, source: EncoderSource | None, **inputs: Any) -> Job:
    """Starts the run, and says what it will train. `inputs` has each flag's records, or a checksum of them."""
    plan.warn_of_ignored()
    checksums = {flag: value if isinstance(value, str) else records_checksum(value) for flag, value in inputs.items()}
    teacher = data.other_model and [data.other_model.manifest[key] for key in ("files", "temperature")]
    checksums |= {"types": json_checksum(data.descriptions)} if data.descriptions else {}
    run.start(plan.fingerprint({**checksums, "teacher": teacher, **(source.checksums if source else {})}))

    from tfner.models.precision import training_dtype

    settings = {**plan.settings, "precision": training_dtype(plan.training_precision).name}
    model = ModelOptions.pick(settings)
    seed = f", seed {settings['seed']}" if "seed" in plan.used else ""
    log.info(
        f"Model: encoder {model.encoder}, head {model.head}, decoder {model.decoder}, scheme {model.scheme}, "
        f"recipe {plan.recipe.name}{plan.recipe.variant}, precision {settings['precision']}{seed}."
    )
    data.examples.segmenter = _segmenter(data, source)
    return Job(run, settings, data, source)


def _segmenter(data: TrainingData, source: EncoderSource | None) -> str:
    """A model has the words of its teacher or of the model that it extends, and else those that its encoder suits."""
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
    result, target_recall = plan.recipe.fit(job), plan.used.get("target_recall")
    if plan.is_int8:
        result.tagger = open_tagger(result.tagger.to_files(), "int8")
    tagger, other = result.tagger, job.data.other_model
    if dev:
        result.dev = calibrate(dev, tagger.predict(dev), target_recall, tagger.outside_bias).apply_to(tagger)
    if target_recall is not None and (calibration := result.dev or result.cross_validation):
        report_recall(calibration.scores, tagger.outside_bias, target_recall)
    tagger.set_rules(RuleSet.from_json(other.rules if other else {}), rules)
    tagger.reads_documents = job.data.examples.are_documents or bool(other and other.manifest["reads_documents"])
    if test:
        result.test = tagger.evaluate(test)
    tagger.training = describe_settings(job, plan) | result.to_json()
    job.run.finish(tagger.to_files)
    epoch, rounded = f" of epoch {result.loop.best_epoch}" if result.loop else "", tagger.precision == "int8"
    log.info(f"Saved the model{epoch}{', rounded to int8,' * rounded} in {job.run.model_dir}.")
    return tagger


def describe_settings(job: Job, plan: Plan) -> dict[str, Any]:
    """Returns the settings to save with a model. Files keep only their names, so that no path is revealed."""
    settings = {name: value for name, value in plan.used.items() if name != "encoder"}
    settings |= {name: [Path(path).name for path in settings[name]] for name in plan.command.paths if name in settings}
    return settings | {"recipe": plan.recipe.name, "precision": job.settings["precision"]}
