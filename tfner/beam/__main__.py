"""Tag the texts in Parquet or JSONL files on Apache Beam.

Any other flag is Beam's, such as --runner, or --direct_num_workers=4 --direct_running_mode=multi_processing. The
refused texts go to a folder of their own, and the run then ends with status 1.
"""

import os
import sys
from collections.abc import Sequence

from tfner import beam
from tfner.cli import flags
from tfner.cli.flags import Flag, option_flags
from tfner.cli.main import exit_status
from tfner.core.messages import UserError, counted, log
from tfner.formats.options import FieldOptions
from tfner.models.options import PrecisionOptions
from tfner.tagging.base import ScoreOptions

FLAGS = [
    Flag("model_dir", "The model's folder, as a path or a URL.", str, required=True),
    Flag("input", "A file, or a pattern such as 'texts/*.parquet'.", str, required=True),
    Flag("output", "A new or empty folder, as a path or a URL.", str, required=True),
    Flag("rules", "A local file of terms and patterns to apply besides the model's own."),
    *option_flags(FieldOptions, PrecisionOptions, ScoreOptions),
]
_COMMAND = "python -m tfner.beam"


def main(arguments: Sequence[str]) -> int:
    if {"--help", "-h"}.intersection(arguments):
        print(f"{__doc__}\n{flags.describe(FLAGS)}")
        return 0
    return exit_status(_run, arguments)


def _run(arguments: Sequence[str]) -> int:
    ours: list[str] = []
    for_beam: list[str] = []
    owner = ours
    for argument in arguments:
        if argument.startswith("--"):  # Any other argument is the value of the flag before it.
            owner = ours if argument[2:].partition("=")[0] in (flag.name for flag in FLAGS) else for_beam
        owner.append(argument)
    given = flags.parse(FLAGS, _COMMAND, ours)
    fields = {name: given.pop(name) for name in ("input", "output", "text_field", "id_field") if name in given}
    handler = beam.TaggerHandler(**given)

    from apache_beam.options.pipeline_options import PipelineOptions

    options = PipelineOptions(for_beam)
    known = options.get_all_options()
    unknown = options.get_all_options(retain_unknown_options=True).keys() - known.keys()
    if unknown and not known["runner"]:  # A runner such as Flink has flags of its own.
        raise UserError(f"neither tfner.beam nor Beam has a flag --{min(unknown)}. See `{_COMMAND} --help`.")
    tagged, refused = beam.tag_files(handler, **fields, options=options)
    log.info(f"Tagged {counted(tagged, 'text')} and refused {refused:,}. They are in {fields['output']}.")
    return 1 if refused else 0


if __name__ == "__main__":
    os.environ["KERAS_BACKEND"] = "tensorflow"
    sys.exit(main(sys.argv[1:]))
