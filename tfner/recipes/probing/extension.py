"""The recipe of `train --extend`: a probe over an earlier model's encoder, with that model's head as its prior.

Only the weights of the types in the new examples change. Any other word in them may be of an earlier type, and
`known_mentions.py` finds those that must not be taught as no entity.
"""

from tfner.core.messages import UserError
from tfner.recipes.base import FitResult, Job, Request
from tfner.recipes.probing.probe import Probe, fit_and_measure


class Extension(Probe):
    name = "extend"

    def suits(self, request: Request) -> bool:
        return request.has_earlier and request.model.encoder_kind.is_pretrained

    def check(self, request: Request) -> None:
        if request.recipe_name != "auto":
            raise UserError(
                f"--recipe is {request.recipe_name!r}, but --extend has a recipe of its own. Leave one flag out."
            )
        if request.has_unlabeled or not request.has_examples:
            raise UserError("--extend learns from the examples in --train alone. Give some, and no --unlabeled.")
        super().check(request)

    def fit(self, job: Job) -> FitResult:
        earlier = job.data.open_other_model()
        tagger = job.new_tagger(encoder=earlier.network.encoder)
        result = fit_and_measure(job, tagger, earlier)
        tagger.network.head.calibration = tagger.calibration.extending(earlier.calibration)
        return result
