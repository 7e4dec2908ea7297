"""Export a model for TF Serving: raw text in, entities out.

usage: tfner export --model_dir=D --export_dir=E [--check=F] [--rules=F] [--precision=int8] [--xla]

Writes E/1, then E/2 and so on, and beside them a Compose file and the server's configuration. A version appears only
once a fresh process has loaded it as the server does, and has found that it tags as the model does.
"""

from pathlib import Path
from typing import Any

from tfner.cli.flags import MODEL_INPUT, Flag, option_flags
from tfner.cli.tagger_flags import RULES
from tfner.documents.texts import read_texts
from tfner.exporting import deployment
from tfner.exporting.export import export
from tfner.formats.options import TextOptions
from tfner.models.options import PrecisionOptions

FLAGS = [
    MODEL_INPUT,
    Flag("export_dir", "A new folder, or one with earlier exports.", required=True),
    Flag("check", "Your own texts to compare the export with the model on, in any form that `tfner tag` reads."),
    RULES,
    Flag("xla", "Keep the decoder compiled. The server must allow XLA.", bool),
    *option_flags(PrecisionOptions, TextOptions),
]


def run(model_dir: Path, export_dir: Path, check: Path | None = None, xla: bool = False, **given: Any) -> None:
    options = TextOptions.pick(given)
    texts = read_texts(check, options) if check else ()
    rules = given.get("rules")
    precision = PrecisionOptions.pick(given).precision
    version = export(model_dir, export_dir=export_dir, check=texts, rules=rules, precision=precision, xla=xla)
    print(f"Exported {version}.\n{deployment.instructions(export_dir)}")
