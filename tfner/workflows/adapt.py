"""`tfner.adapt`: makes a tagger from examples without training."""

from typing import Any

from tfner.core.files import PathLike
from tfner.core.messages import UserError, counted, listed, log
from tfner.corpus.words import pattern_for
from tfner.formats.options import ReadOptions
from tfner.formats.reading import Data, read_labelled
from tfner.recipes.base import Request, TrainingData
from tfner.recipes.plan import ADAPT
from tfner.runs.run import open_run
from tfner.tagging.tagger import Tagger, word_pattern_of
from tfner.workflows.lifecycle import checked_examples, extending_settings, fit_and_save, open_source, start_job


def adapt(
    support: Data, *, model_dir: PathLike, extend: PathLike | None = None, overwrite: bool = False, **settings: Any
) -> Tagger:
    """Makes a tagger whose prototypes are the examples' words, and saves it.

        >>> tfner.adapt("examples.txt", model_dir="adapted").types
        ('LOC', 'PER')

    Args:
        support: Labelled data: a path, or records.
        model_dir: A new or empty folder.
        extend: A model with a prototype head, whose encoder and types the new one keeps.
        overwrite: Whether to replace a finished model.
        **settings: The other flags of `tfner adapt`.
    """
    given, (reading,) = ADAPT.check(settings, ReadOptions)
    with open_run(model_dir, given, overwrite=overwrite) as run:
        records = read_labelled(run.local(support), reading, "--support", needs_entities=True)
        earlier = None if extend is None else run.check_input_model(extend, "--extend")
        if earlier and ("transformer" not in earlier.manifest or earlier.manifest["model"].get("head") != "prototype"):
            raise UserError(
                f"--extend: {earlier.path} has no prototypes over a transformer. Name a model that adapt made."
            )
        plan = ADAPT.plan(Request(extending_settings(earlier, given, ADAPT)))
        pattern = word_pattern_of(earlier) if earlier else pattern_for(records)
        examples = checked_examples(records, pattern, earlier, "--support", plan)
        data = TrainingData(examples, other_model=earlier, flag="--support")
        tagger = fit_and_save(start_job(run, plan, data, None if earlier else open_source(run, plan)), plan)
    prototypes = counted(tagger.network.head.groups, "prototype")
    log.info(f"It has {prototypes} for each tag. Its types are {listed(tagger.types)}.")
    return tagger
