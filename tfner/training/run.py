"""A whole training run: check the inputs, train, and save the model."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfner import folder
from tfner.allocator import keep_freed_memory
from tfner.corpus.jsonl import to_json
from tfner.corpus.options import ReadOptions
from tfner.corpus.reading import Data, read_labelled
from tfner.corpus.records import Record
from tfner.corpus.splitting import split_dev
from tfner.corpus.words import pattern_for
from tfner.files import PathLike, expand_home
from tfner.messages import UserError, counted, listed, log
from tfner.models.options import ModelOptions
from tfner.options import from_keywords
from tfner.training.examples import Examples
from tfner.training.options import TrainOptions
from tfner.training.vectors import Vectors, read_vectors
from tfner.training.workspace import open_workspace

if TYPE_CHECKING:
    from tfner.tagger import Tagger


def train(
    train: Data,
    *,
    model_dir: PathLike,
    dev: Data | None = None,
    test: Data | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> "Tagger":
    """Trains a tagger and saves it. An unfinished run in `model_dir` resumes if its data and settings are the same.

    Args:
        train: Labelled data: a path, or records.
        model_dir: A new or empty folder.
        dev: Chooses the best epoch and the temperature. If None, it is split off `train`.
        test: Scored once, at the end. The scores are in the tagger's `training["test"]`.
        overwrite: Whether to replace a finished model, or an unfinished run that differs.
        **settings: The other flags of `tfner train`.
    """
    reading, model, options = from_keywords(settings, ReadOptions, ModelOptions, TrainOptions)
    folder.check_destination(Path(model_dir), overwrite=overwrite)
    train_records = read_labelled(train, reading, "--train")
    dev_records = [] if dev is None else read_labelled(dev, reading, "--dev")
    test_records = [] if test is None else read_labelled(test, reading, "--test")
    for flag, records in (("--train", train_records), ("--dev", dev_records)):
        if records and not any(record.entities for record in records):
            raise UserError(f"{flag} has no entity in its {counted(len(records), 'record')}. Label at least one.")
    recipe = dataclasses.asdict(model) | dataclasses.asdict(options)
    recipe |= {"train": _describe_records(train_records), "dev": _describe_records(dev_records)}

    pattern = pattern_for(train_records)
    if dev is None:
        train_records, dev_records = split_dev(train_records, options.seed)
    examples = Examples(train_records, pattern, model.scheme, options)
    wanted = {word.lower() for word in examples.word_counts()} if options.vectors else set()
    vectors = [read_vectors(expand_home(name), options.max_vectors, wanted) for name in options.vectors]
    recipe["vectors"] = _describe_vectors(vectors)

    with open_workspace(Path(model_dir), recipe, overwrite=overwrite) as workspace:
        _announce(train_records, dev_records, examples.types, is_split=dev is None)
        log.info(
            f"Model: encoder {model.encoder}, decoder {model.decoder}, scheme {model.scheme}, seed {options.seed}."
        )

        keep_freed_memory()
        from tfner.tagger import MAX_CHARACTERS, Tagger
        from tfner.training.building import build_network
        from tfner.training.calibration import calibrate
        from tfner.training.loop import fit

        tagger = Tagger(build_network(examples, vectors, model, options), pattern)
        del vectors
        results = fit(tagger, examples, dev_records, options, workspace)
        own_texts = (Record(record.text[:MAX_CHARACTERS]) for record in train_records)
        if not any(record.entities for record in tagger.tag_records(own_texts)):
            raise UserError(
                "Training failed: the model finds no entity in its own training text, so it was not saved. "
                f"Train for more than {counted(len(results['history']), 'epoch')} (--epochs), or check the labels."
            )
        calibrate(tagger, dev_records)
        tagger.training = dataclasses.asdict(options) | {"vectors": [Path(name).name for name in options.vectors]}
        tagger.training |= results
        for name, records in (("dev", dev_records), ("test", test_records)):
            if records:
                tagger.training[name] = dataclasses.asdict(tagger.evaluate(records))
        tagger.save(model_dir, overwrite=overwrite)
        workspace.finish()
    log.info(f"Saved the model of epoch {results['best_epoch']} in {model_dir}.")
    return tagger


def _announce(train: Sequence[Record], dev: Sequence[Record], types: Sequence[str], *, is_split: bool) -> None:
    entities = counted(sum(len(record.entities or ()) for record in train), "entity", "entities")
    negatives = sum(not record.entities for record in train)
    log.info(
        f"Training on {counted(len(train), 'record')} ({negatives:,} without an entity): "
        f"{entities} of {counted(len(types), 'type')}."
    )
    folded = Counter(name.casefold() for name in types)
    if alike := [name for name in types if folded[name.casefold()] > 1]:
        log.warning(f"These types differ only in case, and will be learned apart: {listed(alike)}.")
    if not dev:
        log.info("There are too few records to spare a dev set, so the last epoch is kept.")
    elif is_split:
        log.info(f"No --dev was given, so {counted(len(dev), 'other record')} of --train serve as the dev set.")
    if unseen := {entity.label for record in dev for entity in record.entities or ()}.difference(types):
        log.warning(f"--dev has types that --train lacks, which will count as missed: {listed(unseen)}.")


def _describe_records(records: Sequence[Record]) -> dict[str, str]:
    digest = hashlib.sha256()
    for record in records:
        digest.update(to_json(dataclasses.replace(record, id=None)).encode())
    return {"sha256": digest.hexdigest()}


def _describe_vectors(files: Sequence[Vectors]) -> dict[str, str]:
    digest = hashlib.sha256()
    for file in files:
        digest.update("\n".join(file.words).encode())
        digest.update(file.matrix.data)
    return {"sha256": digest.hexdigest()}
