"""Train a small tagger, score it and tag some sentences. Needs no download.

usage: tfner demo [--model_dir=D]
"""

import tempfile
from pathlib import Path

from absl import flags

from tfner.cli import parsing
from tfner.cli.printing import print_scores
from tfner.messages import log

DATA = Path(__file__).with_name("demo_data")
_TEXTS = (
    "Book a train from Porto to Vigo for Ines Duarte on Friday.",
    "Does Finnair fly to Nagoya next week?",
    "Please move Mr Halloran's ferry to 3 June.",
)


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_enum("encoder", "bilstm", ["bilstm"], "The encoder to train. Default: bilstm.", flag_values=values)
    parsing.define_paths(values, model_dir="Folder to keep the model in. Default: a temporary one.")


def run(values: flags.FlagValues) -> None:
    from tfner.training.run import train

    log.info(f"The demo learns from made-up, model-labelled travel requests in {DATA}.")
    with tempfile.TemporaryDirectory() as temporary:
        model_dir = parsing.optional_path(values, "model_dir") or temporary
        tagger = train(DATA / "train.jsonl", test=DATA / "test.jsonl", model_dir=model_dir, encoder=values.encoder)
    print("Scores on requests that training did not see:")
    print_scores(tagger.training["test"])
    for text, entities in zip(_TEXTS, tagger.tag(_TEXTS), strict=True):
        print(f"\n{text}")
        for entity in entities:
            print(f"  {entity.start:3}-{entity.end:<3} {entity.label:8} {entity.score:.2f}  {entity.text}")
