"""A whole training run: check the inputs, train, and save the model."""

import dataclasses
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfner import folder
from tfner.corpus.jsonl import to_json
from tfner.corpus.options import FieldOptions, ReadOptions, TextOptions
from tfner.corpus.reading import Data, read_labelled
from tfner.corpus.records import Record
from tfner.corpus.splitting import split_dev
from tfner.corpus.texts import read_texts
from tfner.corpus.words import pattern_for
from tfner.files import SURROGATE, PathLike, expand_home
from tfner.loading import load
from tfner.messages import UserError, counted, listed, log, shown
from tfner.models.options import ModelOptions
from tfner.options import from_keywords
from tfner.pretrained.source import check_apart, open_encoder
from tfner.scoring.f1 import score
from tfner.training.examples import Examples, sentences
from tfner.training.options import TrainOptions
from tfner.training.remote import local_copies
from tfner.training.site import Destination
from tfner.training.vectors import Vectors, read_vectors

if TYPE_CHECKING:
    from tfner.tagger import Tagger

OPTIONS = (ModelOptions, TrainOptions, ReadOptions, FieldOptions)


def train(
    train: Data,
    *,
    model_dir: PathLike,
    dev: Data | None = None,
    test: Data | None = None,
    unlabeled: PathLike | Iterable[str | Record] | None = None,
    teacher: PathLike | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> "Tagger":
    """Trains a tagger and saves it. An unfinished run in `model_dir` resumes if its data and settings are the same.

    Args:
        train: Labelled data: a path, or records.
        model_dir: A new or empty folder.
        dev: Chooses the best epoch and the temperature. If None, it is split off `train`.
        test: Scored once, at the end. The scores are in the tagger's `training["test"]`.
        unlabeled: Text for self-training: a path, texts or records.
        teacher: A model that labels `unlabeled`, in place of one trained first on `train`.
        overwrite: Whether to replace a finished model, or an unfinished run that differs.
        **settings: The other flags of `tfner train`.
    """
    model, options, reading, fields = _resolve(settings, self_trains=unlabeled is not None)
    if teacher is not None and unlabeled is None:
        raise UserError("--teacher has nothing to label. Add --unlabeled.")
    with local_copies(is_transformer=model.is_transformer) as copies:
        destination = Destination(model_dir, options.strategy, copies, overwrite=overwrite)
        for source in (model.encoder if model.is_transformer else None, teacher):
            check_apart(source, model_dir)
        model = dataclasses.replace(model, encoder=copies.of(model.encoder))
        options = dataclasses.replace(options, vectors=tuple(map(copies.of, options.vectors)))
        sources = map(copies.of, (train, dev, test, unlabeled, teacher))
        tagger = _train(model, options, reading, fields, destination, *sources)
    log.info(f"Saved the model of epoch {tagger.training['best_epoch']} in {model_dir}.")
    return tagger


def _train(
    model: ModelOptions,
    options: TrainOptions,
    reading: ReadOptions,
    fields: FieldOptions,
    destination: Destination,
    train: Data,
    dev: Data | None,
    test: Data | None,
    unlabeled: PathLike | Iterable[str | Record] | None,
    teacher: PathLike | None,
) -> "Tagger":
    train_records = read_labelled(train, reading, "--train", needs_entities=True)
    dev_records = [] if dev is None else read_labelled(dev, reading, "--dev", needs_entities=True)
    test_records = [] if test is None else read_labelled(test, reading, "--test")
    texts = [] if unlabeled is None else _read_unlabeled(unlabeled, reading, fields)
    recipe = {"command": "train"} | dataclasses.asdict(model) | dataclasses.asdict(options)
    for name, records in (("train", train_records), ("dev", dev_records), ("unlabeled", texts)):
        recipe[name] = _describe_records(records)

    pattern = pattern_for(train_records)
    if dev is None:
        train_records, dev_records = split_dev(train_records, options.seed, options.dev_share)
    examples = Examples(train_records, pattern, model.scheme, options).checked("--train")
    unlabeled_examples = sentences(texts, pattern)
    learns_words = options.vectors and options.keep_words == "all"
    wanted = {word.lower() for word in examples.word_counts()} if learns_words else set()
    vectors = [read_vectors(expand_home(name), options.max_vectors, wanted) for name in options.vectors]
    recipe["vectors"] = _describe_vectors(vectors)
    recipe["teacher"] = None if teacher is None else _describe_teacher(Path(teacher), examples.types, model.scheme)
    pretrained = open_encoder(model.encoder) if model.is_transformer else None
    if pretrained:
        recipe["encoder"] = {"sha256": pretrained.checksum}

    with destination.open(recipe, is_transformer=model.is_transformer) as site:
        from tfner.tagger import Tagger
        from tfner.training import building
        from tfner.training.calibration import calibrate
        from tfner.training.coverage import check_coverage
        from tfner.training.stages import train_stages

        if pretrained:
            check_coverage(
                pretrained.vocabulary, model.encoder, {"--train": examples.own, "--unlabeled": unlabeled_examples}
            )
        _announce(train_records, dev_records, examples.types, is_split=dev is None, is_wanted=options.dev_share > 0)
        options = building.announce(model, options, options.recipe)

        def build(counts: Counter[str]) -> Tagger:
            if pretrained:
                network = building.build_transformer(pretrained, examples.types, model, options)
            else:
                network = building.build_bilstm(vectors, examples.types, counts, model, options)
            if not unlabeled_examples:  # No student will need them, and they can be larger than the model.
                vectors.clear()
            return Tagger(network, pattern)

        given = None if teacher is None else lambda: load(teacher)
        tagger, results = train_stages(build, examples, unlabeled_examples, dev_records, options, site, given)
        tagger.training = dataclasses.asdict(options) | {"vectors": [Path(name).name for name in options.vectors]}
        tagger.training |= results
        if dev_records:
            tagger.training["dev"] = dataclasses.asdict(score(dev_records, calibrate(tagger, dev_records)))
        if test_records:
            tagger.training["test"] = dataclasses.asdict(tagger.evaluate(test_records))

        def save() -> None:
            tagger.save(destination.path, overwrite=True)
            site.workspace.finish()

        site.devices.on_chief(save)
    return tagger


def _resolve(
    settings: dict[str, Any], *, self_trains: bool
) -> tuple[ModelOptions, TrainOptions, ReadOptions, FieldOptions]:
    """The head and the recipe imply each other."""
    if settings.get("recipe") == "episodes":
        settings = {"head": "prototype"} | settings
    model, options, reading, fields = from_keywords(settings, *OPTIONS)
    options.check(is_transformer=model.is_transformer)
    recipe = "episodes" if model.head == "prototype" else "finetune"
    if options.recipe not in ("auto", recipe):
        raise UserError(
            f"--recipe is {options.recipe!r}, but a {model.head} head learns by {recipe}. Leave one flag out."
        )
    if self_trains and recipe == "episodes":
        raise UserError(
            "--unlabeled trains a student with a linear head. Leave out --head=prototype and --recipe=episodes."
        )
    return model, dataclasses.replace(options, recipe=recipe), reading, fields


def _read_unlabeled(
    data: PathLike | Iterable[str | Record], reading: ReadOptions, fields: FieldOptions
) -> list[Record]:
    """Its format is always recognised, as it need not be that of the labelled data."""
    if isinstance(data, str | os.PathLike):
        options = TextOptions(**vars(dataclasses.replace(reading, format="auto")), **vars(fields))
        records = list(read_texts(Path(data), options, txt_may_be_columns=True))
    else:
        records = [Record(item.text, tokens=item.tokens) if isinstance(item, Record) else Record(item) for item in data]
    for record in records:
        if record.error or not isinstance(record.text, str) or SURROGATE.search(record.text):
            raise UserError(
                f"--unlabeled: {record.where}: {record.error or f'{shown(record.text)} is not whole text.'}"
            )
    if not any(record.text.strip() for record in records):
        raise UserError("--unlabeled has no text. Give it some, or leave the flag out.")
    return records


def _announce(
    train: Sequence[Record], dev: Sequence[Record], types: Sequence[str], *, is_split: bool, is_wanted: bool
) -> None:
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
        log.info(
            f"There {'are too few records to spare a' if is_wanted else 'is no'} dev set, so the last epoch is kept."
        )
    elif is_split:
        log.info(f"No --dev was given, so {counted(len(dev), 'other record')} of --train serve as the dev set.")
    if unseen := {entity.label for record in dev for entity in record.entities or ()}.difference(types):
        log.warning(f"--dev has types that --train lacks, which will count as missed: {listed(unseen)}.")


def _describe_records(records: Sequence[Record]) -> dict[str, str]:
    digest = hashlib.sha256()
    for record in records:
        digest.update(to_json(dataclasses.replace(record, id=None)).encode())
    return {"sha256": digest.hexdigest()}


def _describe_teacher(path: Path, types: Sequence[str], scheme: str) -> dict[str, str]:
    """Its soft labels fit only a student with the same tags."""
    manifest = folder.read_model(path, "--teacher").manifest
    its_types, its_scheme = manifest.get("types", []), manifest.get("model", {}).get("scheme")
    if its_types != types:
        raise UserError(f"--teacher has the types {shown(listed(its_types))}, and --train has {shown(listed(types))}.")
    if its_scheme != scheme:
        raise UserError(f"--scheme is {scheme!r}, but that of --teacher is {shown(its_scheme)}. Give the teacher's.")
    return {"sha256": manifest["files"]["weights"]}


def _describe_vectors(files: Sequence[Vectors]) -> dict[str, str]:
    digest = hashlib.sha256()
    for file in files:
        digest.update("\n".join(file.words).encode())
        digest.update(file.matrix.data)
    return {"sha256": digest.hexdigest()}
