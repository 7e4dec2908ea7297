"""The flags that name a tagger: a model folder, a server, or the names of types."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

from tfner.cli.flags import Flag, option_flags
from tfner.client.client import Client, ClientOptions
from tfner.client.protocol import TOKEN_VARIABLE
from tfner.core.files import expand_home
from tfner.core.messages import UserError, log, warn_ignored
from tfner.core.model_folder import read_manifest, read_model
from tfner.core.process import start_tensorflow
from tfner.core.settings import Settings, fields_of
from tfner.documents.registry import open_document
from tfner.exporting.deployment import URL
from tfner.formats.options import TextOptions
from tfner.models.encoders.kinds import encoder_kind
from tfner.models.options import PrecisionOptions
from tfner.pretrained.source import DEFAULT_ENCODER
from tfner.rules.definitions import read_rules
from tfner.tagging.base import BaseTagger
from tfner.tagging.tagger import Tagger, check_model, open_tagger
from tfner.workflows.load import NamedEncoder, named_rules, open_named
from tfner.workflows.type_list import read_types

SOURCES = [
    Flag("model_dir", "The folder that `tfner train` made."),
    Flag("server", f"The URL of a served model, such as {URL}. Any {TOKEN_VARIABLE} is sent to it.", str),
]
NAMES = [
    Flag("types", "Find these by name, with no model: names joined by commas, or a file of LABEL: description.", str),
    Flag("encoder", "With --types: default, small, multilingual, or a folder from `pretrain --objective=names`.", str),
]
RULES = Flag("rules", "Terms and patterns to apply besides the model's own, as JSONL or CSV.")
SETTINGS = [RULES, *option_flags(PrecisionOptions, ClientOptions)]


def check_one_of(given: Settings, *names: str) -> None:
    """Refuses none or several of these flags, and warns of settings that belong to another of them."""
    sources = [name for name in names if name in given]
    if len(sources) != 1:
        raise UserError(f"give either {' or '.join(f'--{name}' for name in names)}.")
    is_local = sources[0] in ("model_dir", "types")
    if "rules" in given and not is_local:  # Going on without them would leave names unfound or unhidden.
        raise UserError("--rules needs --model_dir. For a server, give the rules to `tfner export`.")
    if "encoder" in given and sources != ["types"]:
        raise UserError("--encoder needs --types, as a model has its own. Leave one flag out.")
    for owner, group in (("model_dir", PrecisionOptions), ("server", ClientOptions)):
        if owner != ("model_dir" if is_local else sources[0]):
            for name in fields_of([group]).keys() & given.keys():
                warn_ignored(name, f"it needs --{owner}")


def model_files(given: Settings) -> list[Path]:
    """Returns the files that make the tagger, which an output must not replace."""
    folders = [expand_home(str(given[name])) for name in ("model_dir", "encoder") if name in given]
    named = [expand_home(str(given[name])) for name in ("rules", "types") if name in given]
    files = (file for folder in folders for pattern in ("*.json", "*.safetensors") for file in folder.glob(pattern))
    return [*files, *filter(os.path.isfile, named)]


def prepare(given: Settings) -> Callable[[], BaseTagger]:
    """Checks what can be checked without TensorFlow, and returns a function that opens the tagger, once."""
    if "model_dir" in given:
        return prepare_model(given)
    if "server" not in given:
        descriptions = read_types(given["types"])
        rules = named_rules(given.get("rules"))
        return lambda: open_names(given).tagger(descriptions, rules)
    client = _client(given)
    return lambda: client


def open_names(given: Settings) -> NamedEncoder:
    return open_named(given.get("encoder", DEFAULT_ENCODER), PrecisionOptions.pick(given).precision)


def _client(given: Settings) -> Client:
    return Client(given["server"], token=os.environ.get(TOKEN_VARIABLE), **vars(ClientOptions.pick(given)))


def text_options(given: Settings) -> TextOptions:
    """Returns how to read --input. A text file is one document to a model that learned from documents."""
    source = given.get("input")
    options = TextOptions.pick(given)
    if options.format != "auto" or not (source and source.is_file() and open_document(source, options).kind == "text"):
        return options
    if "server" in given:
        reads_documents = _client(given).reads_documents
    else:
        manifest = read_manifest(given["model_dir"]).manifest if "model_dir" in given else {}
        reads_documents = manifest.get("reads_documents", False)
    if not reads_documents:
        return options
    log.info(f"The model learned from documents, so {source} is one text. --format=text reads a text on each line.")
    return dataclasses.replace(options, format="document")


def prepare_model(given: Settings) -> Callable[[], Tagger]:
    """Like `prepare`, for --model_dir alone."""
    precision = PrecisionOptions.pick(given).precision
    files = [read_model(given["model_dir"])]
    check_model(files[0])
    kind = encoder_kind(files[0].encoder_name)
    rules = read_rules(given.get("rules"))

    def open_once() -> Tagger:
        start_tensorflow(kind.tagging_environment)
        return open_tagger(files.pop(), precision, rules)  # Popping the files leaves no second copy of the weights.

    return open_once
