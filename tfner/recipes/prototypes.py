"""The two recipes for a prototype head: training the encoder by episodes, and adapting to examples without training."""

import math
from collections import Counter
from collections.abc import Sequence

from tfner.core.messages import UserError
from tfner.core.settings import Options, Settings, option
from tfner.recipes.base import LOOP_OPTIONS, TRAIN_OPTIONS, FitResult, Groups, Job, Recipe, Request
from tfner.recipes.finetune import check_finds_entities, no_entities_error
from tfner.runs.workspace import TrainingFailed
from tfner.tagging.predictions import end_to_end
from tfner.tagging.tagger import Tagger
from tfner.training.examples import Example
from tfner.training.options import AugmentationOptions, EpisodeOptions, EpochOptions

_SHOTS_PER_GROUP = 5
_MAX_GROUPS = 100


class EpisodicTraining(Recipe):
    """Huang et al., section 3.1. The saved prototypes are the means over all training examples."""

    name = "episodes"
    options: Groups = (*TRAIN_OPTIONS, EpisodeOptions, EpochOptions, AugmentationOptions, *LOOP_OPTIONS)

    def suits(self, request: Request) -> bool:
        return request.model.head == "prototype" or request.recipe_name == "episodes"

    def check(self, request: Request) -> None:
        head = request.given.get("head", "prototype")
        recipe = request.recipe_name
        if head != "prototype" or recipe not in ("auto", "episodes"):
            usual = "episodes" if head == "prototype" else "finetune"
            raise UserError(f"--recipe is {recipe!r}, but a {head} head learns by {usual}. Leave one flag out.")
        if request.model.distance == "scaled":
            raise UserError("--distance is 'scaled', which only adapt takes. Episodes use squared or euclidean.")
        if request.has_unlabeled:
            raise UserError("--unlabeled trains a student with a linear head. Leave it out, or write --head=linear.")

    def defaults(self, request: Request) -> Settings:
        """Turns a transformer's dropout off, as its noise in the distances outweighs the differences between tags."""
        no_dropout = {"dropout": 0.0, "output_dropout": 0.0} if request.model.encoder_kind.is_pretrained else {}
        return {"head": "prototype", **no_dropout}

    def fit(self, job: Job) -> FitResult:
        from tfner.training.episodes import Episodes
        from tfner.training.loop import planned_epochs, run_epochs

        tagger = job.new_tagger()
        examples = job.data.examples

        def dev_f1() -> float:
            _set_prototypes(tagger, [examples.as_tokenised])
            return tagger.dev_f1(job.data.dev)

        objective = Episodes(tagger.network, job.settings, lambda _: [examples])
        result = run_epochs(objective, job.run.stage(), planned_epochs(objective), dev_f1 if job.data.dev else None)
        _set_prototypes(tagger, [examples.as_tokenised])
        check_finds_entities(tagger, examples.as_tokenised, no_entities_error(len(result.history)))
        return FitResult(tagger, result)


class AdaptationOptions(Options):
    """Prototypes."""

    prototypes: str = option(
        "multiple",
        "One prototype for each tag, or one for every five examples of its type.",
        choices=("single", "multiple"),
    )


class Adaptation(Recipe):
    """Huang et al., section 4.4: the examples become prototypes, and no weight changes."""

    name = "adapt"
    options = (AdaptationOptions,)

    def defaults(self, request: Request) -> Settings:
        return {"distance": "scaled", "head_layers": 5}

    def fit(self, job: Job) -> FitResult:
        examples = job.data.examples.as_tokenised
        groups = deal_groups(examples) if job.settings["prototypes"] == "multiple" else [examples]
        earlier = job.data.open_other_model() if job.data.other_model else None
        count = max(len(groups), earlier.network.head.groups if earlier else 0)
        tagger = job.new_tagger(encoder=earlier.network.encoder if earlier else None, groups=count)
        _set_prototypes(tagger, groups)
        if earlier:
            tagger.network.head.add_examples_of(earlier.network.head)
        error = TrainingFailed("The model finds no entity in --support, so it was not saved. Use train.")
        check_finds_entities(tagger, examples, error)
        return FitResult(tagger)


def deal_groups(examples: Sequence[Example]) -> list[list[Example]]:
    """Divides K sentences a type into K/5 groups. It deals them by their rarest type, so each group gets its share."""
    labels = [{span.label for span in example.spans} for example in examples]
    counts = Counter(label for found in labels for label in found)
    shots = sum(map(bool, labels)) / len(counts)
    groups = min(max(math.floor(shots / _SHOTS_PER_GROUP + 0.5), 1), _MAX_GROUPS)
    rarest = [min(((counts[label], label) for label in found), default=(0, "")) for found in labels]
    order = sorted(range(len(examples)), key=rarest.__getitem__)
    return [[examples[index] for index in order[group::groups]] for group in range(groups)]


def _set_prototypes(tagger: Tagger, groups: Sequence[Sequence[Example]]) -> None:
    """Makes the head's prototypes from the examples' words. The head may have more groups than these."""
    words, lengths = end_to_end([example.words for group in groups for example in group])
    members = [(number, example.spans) for number, group in enumerate(groups) for example in group]
    by_start = dict(zip(lengths.cumsum() - lengths, members, strict=True))
    states = tagger.pipeline.finder.states(words, lengths)
    tagger.network.head.set_examples((*by_start[place.start], values) for place, values in states)
