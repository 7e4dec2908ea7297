"""The recipe for no examples: the names of the types alone make the head."""

from tfner.core.messages import UserError
from tfner.core.settings import Settings
from tfner.recipes.base import FitResult, Job, Recipe, RecipeOptions, Request
from tfner.recipes.probing.logistic_regression import assign_head
from tfner.recipes.probing.priors import open_prior

_OUTSIDE_BIAS = -1.0  # A name that pre-training did not have scores too low.


class FromNames(Recipe):
    name, options = "names", (RecipeOptions,)

    def suits(self, request: Request) -> bool:
        return not request.has_examples

    def check(self, request: Request) -> None:
        request.model.refuse_crf("names give")
        given = {**request.given, "recipe": request.recipe_name}
        for name, usual in (("recipe", "auto"), ("head", "linear"), ("strategy", "single")):
            if (value := given.get(name, usual)) != usual:
                raise UserError(f"--{name} is {value!r}, which needs examples. Leave it out, or add --train.")
        if request.has_unlabeled:
            raise UserError("--unlabeled needs some examples. Add --train: `tfner suggest` finds texts to label.")

    def defaults(self, request: Request) -> Settings:
        return {"head_layers": 5, "start_penalty": 0.5}

    def fit(self, job: Job) -> FitResult:
        tagger = job.new_tagger()
        head = open_prior(job, tagger).names.copy()
        head[-1, 0] += _OUTSIDE_BIAS
        assign_head(tagger, head)
        tagger.network.head.penalise_starts(job.settings["start_penalty"])
        return FitResult(tagger)
