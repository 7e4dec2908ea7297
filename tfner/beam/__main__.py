"""Tag the texts in Parquet or JSONL files on Apache Beam.

Any other flag is Beam's, such as --runner, or --direct_num_workers=4 --direct_running_mode=multi_processing. The
refused texts go to a folder of their own, and the run then ends with status 1.
"""

import argparse
import os
import sys
from collections.abc import Sequence

from tfner.core.extras import import_extra
from tfner.core.messages import UserError, counted, error_message, escape_controls, log, log_to_stderr, naming_flags


@naming_flags()
def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("python -m tfner.beam", description=__doc__, allow_abbrev=False)
    parser.add_argument("--model_dir", required=True, help="The model's folder, as a path or a URL.")
    parser.add_argument("--input", required=True, help="A file, or a pattern such as 'texts/*.parquet'.")
    parser.add_argument("--output", required=True, help="A new or empty folder, as a path or a URL.")
    parser.add_argument("--text_field", default="text", help="The column or key that holds the text.")
    parser.add_argument("--id_field", help="The column or key to pass on as the id. Default: id, if any.")
    parser.add_argument("--rules", help="A local file of terms and patterns to apply besides the model's own.")
    parser.add_argument("--precision", default="auto", help="A transformer's arithmetic, as for `tfner tag`.")
    parser.add_argument("--min_score", type=float, default=0.0, help="Leave out the entities that score lower.")
    flags, for_beam = parser.parse_known_args(arguments)
    log_to_stderr()
    try:
        tagged, refused = _run(flags, for_beam)
    except (UserError, OSError) as error:
        print(escape_controls(f"tfner: {error_message(error)}"), file=sys.stderr)
        return 1
    log.info(f"Tagged {counted(tagged, 'text')} and refused {refused:,}. They are in {flags.output}.")
    return int(refused > 0)


def _run(flags: argparse.Namespace, for_beam: list[str]) -> tuple[int, int]:
    import_extra("apache_beam", "beam", "Bulk tagging")
    from apache_beam.options.pipeline_options import PipelineOptions

    from tfner.beam.handler import TaggerHandler
    from tfner.beam.pipeline import tag_files

    options = PipelineOptions(for_beam)
    known = options.get_all_options()
    unknown = options.get_all_options(retain_unknown_options=True).keys() - known.keys()
    if unknown and not known["runner"]:  # A runner such as Flink has flags of its own.
        raise UserError(f"neither tfner.beam nor Beam has a flag --{min(unknown)}. See `python -m tfner.beam --help`.")
    handler = TaggerHandler(flags.model_dir, precision=flags.precision, rules=flags.rules, min_score=flags.min_score)
    fields = {"text_field": flags.text_field, "id_field": flags.id_field}
    return tag_files(handler, flags.input, flags.output, **fields, options=options)


if __name__ == "__main__":
    os.environ["KERAS_BACKEND"] = "tensorflow"
    sys.exit(main(sys.argv[1:]))
