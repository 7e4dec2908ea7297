"""The recipe for no examples: the names of the types alone make the head."""

from tfner.core.messages import UserError
from tfner.core.settings import Settings
from tfner.heads.calibration import RecallOptions
from tfner.recipes.base import FitResult, Job, Recipe, RecipeOptions, Request
from tfner.recipes.probing.fitting import open_prior


class FromNames(Recipe):
    name = "names"
    options = (RecipeOptions, RecallOptions)

    def suits(self, request: Request) -> bool:
        return not request.has_examples

    def check(self, request: Request) -> None:
        request.model.refuse_crf("names give")
        if request.recipe_name != "auto":
            raise UserError(f"--recipe is {request.recipe_name!r}, which needs examples. Leave it out, or add --train.")
        request.require("that needs examples in --train", head="linear", strategy="single")
        if request.has_unlabeled:
            raise UserError("--unlabeled needs some examples. Add --train: `tfner suggest` finds texts to label.")

    def defaults(self, request: Request) -> Settings:
        return {"head_layers": 5, "start_penalty": 0.5}

    def fit(self, job: Job) -> FitResult:
        tagger = job.new_tagger()
        tagger.network.head.assign(open_prior(job, tagger).names_alone())
        tagger.network.head.penalise_starts(job.settings["start_penalty"])
        return FitResult(tagger)
