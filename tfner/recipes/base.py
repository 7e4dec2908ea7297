"""The interface of a recipe: what chooses it, what it is given, and what it returns.

`tests/recipes/test_contract.py` tests every recipe against it.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tfner.core.messages import UserError
from tfner.core.model_folder import ModelFiles, read_model
from tfner.core.settings import Options, Settings, fields_of, option
from tfner.corpus.records import Record
from tfner.corpus.scripts import EMOJI, SCRIPTS, scripts_of_examples, scripts_of_vocabulary
from tfner.heads.calibration import RecallOptions
from tfner.heads.kinds import HAS_STARTS
from tfner.models.encoders.kinds import DropoutOptions, EncoderSource
from tfner.models.options import ModelOptions, PrecisionOptions
from tfner.pretrained.source import Pretrained
from tfner.pretrained.type_names import SavedNamesHead
from tfner.runs.run import DeviceOptions, Run, SeedOptions
from tfner.runs.stage import LoopResult
from tfner.scoring.f1 import Scores
from tfner.tagging.tagger import Tagger, open_tagger, unknown_scripts_of
from tfner.training.examples import Example, Examples
from tfner.training.options import OptimizerOptions

if TYPE_CHECKING:
    from tfner.heads.priors import Prior


class TrainingData(NamedTuple):
    """What a run learns from, and what it is measured on."""

    examples: Examples  # In pre-training these are only a sample, with the types of the network's head.
    unlabeled: Sequence[Example] = ()
    dev: Sequence[Record] = ()  # Records that are not among the examples. In distillation they may be unlabelled.
    folds: Sequence[Sequence[Record]] = ()  # Records that are among them, as `Recipe.folds` divides them.
    parts: Sequence[Callable[[], Sequence[Examples]]] = ()  # Each reads a part of the pre-training corpora from disk.
    label_counts: Sequence[Counter[str]] = ()  # The entities of each of those corpora, by their labels.
    other_model: ModelFiles | None = None  # The manifest of the teacher, or of the model that is extended.
    flag: str = "--train"  # What messages call the examples.
    descriptions: Mapping[str, Sequence[str]] = {}  # What --types says of each label that it lists.
    names_head: SavedNamesHead | None = None  # What reads the names, if the encoder has one.
    teaching_encoder: Pretrained | None = None  # The teacher of pre-training.

    def open_other_model(self) -> Tagger:
        assert self.other_model
        return open_tagger(read_model(self.other_model.path, self.other_model.flag))


@dataclasses.dataclass
class Job:
    """A run that has started, with its settings, its data, and the files that its encoder starts from."""

    run: Run
    settings: Settings
    data: TrainingData
    source: EncoderSource | None
    prior: "Prior | None" = None  # Once `open_prior` has made it.
    _unknown_scripts: list[str] | None = None  # Once the first encoder has been checked against the texts.

    def new_tagger(self, word_counts: Counter[str] | None = None, encoder: Any = None, **sizes: int) -> Tagger:
        """Returns an untrained tagger, with the same weights each time. It gets a new encoder unless one is given.

        An encoder that builds its own vocabulary uses `word_counts`, which by default are those of the examples.
        """
        from tfner.models.network import Network

        options = ModelOptions.pick(self.settings)
        examples = self.data.examples
        other = self.data.other_model
        with self.run.devices.scope():
            encoder_class = options.encoder_kind.load_class()
            encoder = encoder or encoder_class.create(self.source, self.settings, word_counts or examples.word_counts())
            network = Network(options, examples.types, encoder, **sizes)
        if self._unknown_scripts is None:
            for flag, texts in ((self.data.flag, examples.as_tokenised), ("--unlabeled", self.data.unlabeled)):
                encoder.check_coverage((word for example in texts for word in example.words), flag)
            self._unknown_scripts = self._find_unknown_scripts(encoder.pretrained_words())
        return Tagger(
            network,
            examples.pattern,
            examples.multiline_types,
            examples.segmenter,
            self._unknown_scripts,
            examples.are_documents or bool(other and other.manifest["reads_documents"]),
        )

    def _find_unknown_scripts(self, vocabulary: Sequence[str]) -> list[str]:
        """Returns the scripts that neither the encoder's vocabulary, the examples nor another model teach."""
        data = self.data
        known = scripts_of_vocabulary(vocabulary)
        if data.other_model and not self.source:  # An extension has its model's encoder, and reads all that it did.
            known = SCRIPTS.keys() - unknown_scripts_of(data.other_model, lambda: vocabulary)
        elif data.other_model:  # A student reads what its teacher has labelled.
            known |= scripts_of_examples([Record(" ".join(example.words)) for example in data.unlabeled]) | {EMOJI}
            known -= set(data.other_model.manifest["unknown_scripts"])
        return sorted(SCRIPTS.keys() - known - scripts_of_examples(data.examples.records))


@dataclasses.dataclass
class FitResult:
    """A trained tagger, and what its run has measured. A field is None where it does not apply."""

    tagger: Tagger
    loop: LoopResult | None = None
    teachers: list[dict[str, Any]] | None = None  # The `loop` of each teacher in self-training, as JSON.
    student: dict[str, float] | None = None  # The sentences that a student learned from, and its agreement.
    cross_validation: dict[str, Any] | None = None  # As `Head.calibrate` returns them.
    dev: dict[str, Any] | None = None  # The same.
    agreement: Scores | None = None  # With a teacher, on held-out texts.
    test: Scores | None = None
    names_head: SavedNamesHead | None = None  # If pre-training has made one.

    def to_json(self) -> dict[str, Any]:
        """Returns the results as `Tagger.training` holds them."""
        results = dataclasses.asdict(self.loop) if self.loop else {}
        for name in ("teachers", "student", "cross_validation", "dev", "agreement", "test"):
            value = getattr(self, name)
            if value:
                results[name] = dataclasses.asdict(value) if isinstance(value, Scores) else value
        return results


class RecipeOptions(Options):
    """The recipe."""

    recipe: str = option(
        "auto",
        "How to learn. auto chooses by the size of the data, and changes other defaults for small data.",
        choices=("auto", "probe", "finetune", "episodes"),
    )
    start_penalty: float = option(
        0.0,
        "Is subtracted from the trained head's score for starting an entity, so that fewer are split.",
        least=0,
        most=100,
        needs=HAS_STARTS,
    )


class HoldOutOptions(Options):
    """Held-out data."""

    dev_share: float = option(
        0.1,
        "Share of the data that is held out if there is no --dev. A probe takes five folds unless this is 0.",
        least=0,
        most=0.5,
        needs=("a run without --dev", lambda s: not s["is_dev_given"]),
    )


Groups = tuple[type[Options], ...]
LOOP_OPTIONS: Groups = (SeedOptions, OptimizerOptions, DropoutOptions, PrecisionOptions)  # The gradient loop's.
TRAIN_OPTIONS: Groups = (RecipeOptions, RecallOptions, HoldOutOptions, SeedOptions, DeviceOptions)  # Those of `train`.


class Request(NamedTuple):
    """What a user has asked for: the settings that they gave, how many words are labelled, and the other inputs."""

    given: Settings
    words: int = 0
    is_dev_given: bool = False
    has_unlabeled: bool = False
    has_teacher: bool = False
    has_examples: bool = True
    has_earlier: bool = False  # Whether a model is extended.
    entities: int | None = None  # How many are labelled, if they have been counted.

    @property
    def model(self) -> ModelOptions:
        return ModelOptions.pick(self.given)

    @property
    def recipe_name(self) -> str:
        return RecipeOptions.pick(self.given).recipe

    def require(self, reason: str, **values: str) -> None:
        """Refuses each of these settings that was given another value than its own, or than auto."""
        for name, usual in values.items():
            value = self.given.get(name, usual)
            if value not in (usual, "auto"):
                raise UserError(f"--{name} is {value!r}, but {reason}. Leave one flag out.")

    @property
    def allows_few_shot(self) -> bool:
        """Whether --recipe=auto may choose the recipes for few examples, which start with a probe."""
        is_single = DeviceOptions.pick(self.given).strategy == "single"
        has_probe = self.model.encoder_kind.is_pretrained and self.model.head_kind.has_probe
        return self.recipe_name == "auto" and has_probe and is_single


class Recipe:
    """A way to learn. Its module must load without TensorFlow, so `fit` imports what it needs of that."""

    name: str  # What a run reports and saves as its recipe.
    variant = ""  # Is printed after the name, to tell apart the recipes that share one.
    options: Groups  # The settings that it uses, besides those of the model and the encoder.
    cross_validates = False  # Whether the saved model learns from all records, so other fits measure it on `folds`.

    def suits(self, request: Request) -> bool:
        """Whether to use this recipe. The first one in a command's table that says so is chosen."""
        return True

    def check(self, request: Request) -> None:
        """Raises `UserError` if the request contradicts the recipe."""

    def defaults(self, request: Request) -> Settings:
        """Returns its own defaults, which win over the encoder's."""
        return {}

    def folds(self, records: Sequence[Record], settings: Settings) -> list[list[Record]]:
        """Returns the parts of the records that cross-validation leaves out in turn."""
        return []

    def fit(self, job: Job) -> FitResult:
        """Makes a tagger from the job's data. If the run was stopped before, this resumes it."""
        raise NotImplementedError

    def resolve(self, request: Request) -> tuple[dict[str, object], set[str]]:
        """Returns the value of every setting under this recipe, and the names of those that have an effect."""
        kind = request.model.encoder_kind
        groups: Groups = (ModelOptions, *kind.options, *self.options)
        defaults = {**kind.defaults, **self.defaults(request)}
        values = fill_in(defaults | dict(request.given), groups)
        holds_out_dev = request.is_dev_given or (bool(values.get("dev_share")) and not self.cross_validates)
        facts = values | {"is_dev_given": request.is_dev_given, "has_dev": holds_out_dev}
        needs = {name: field.metadata["needs"] for name, field in fields_of(groups).items()}
        used = {name for name, need in needs.items() if need is None or need[1](facts)}
        return fill_in(defaults | {name: request.given[name] for name in used & request.given.keys()}, groups), used


def fill_in(settings: Settings, groups: Groups) -> dict[str, object]:
    """Returns the settings with the checked values, or else the defaults, of all those in `groups`."""
    return {**settings, **{name: value for group in groups for name, value in vars(group.pick(settings)).items()}}
