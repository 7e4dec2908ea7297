"""Make a tagger from four names, improve it with a dozen examples, tag some sentences and export it.

usage: tfner demo [--encoder=small|multilingual|bilstm] [--model_dir=D] [--export_dir=E]

The default encoder is a download of 600 MB, and small one of 90 MB. The BiLSTM needs none, but cannot read names, and
learns from 120 examples.
"""

from pathlib import Path

from tfner.cli.flags import Flag
from tfner.cli.printing import print_scores
from tfner.core.messages import UserError, log, quoted
from tfner.core.scratch import scratch_folder
from tfner.exporting.export import export
from tfner.pretrained.packaged import PACKAGED
from tfner.workflows.train import train

FLAGS = [
    Flag("encoder", "The encoder to train: default, small, multilingual or bilstm.", str),
    Flag("model_dir", "Folder to keep the model in. Default: a temporary one."),
    Flag("export_dir", "Folder to keep the export in. Default: a temporary one."),
]
DATA = Path(__file__).parents[1] / "demo_data"
_TEXTS = (
    "Book a train from Porto to Vigo for Ines Duarte on Friday.",
    "Does Finnair fly to Nagoya next week?",
    "Please move Mr Halloran's ferry to 3 June.",
)
_TYPES = {"carrier": "airline or railway company", "city": "city", "date": "date", "person": "person"}
_EXAMPLES = dict.fromkeys(PACKAGED, DATA / "examples.txt") | {"bilstm": DATA / "train.jsonl"}


def run(encoder: str = "default", model_dir: Path | None = None, export_dir: Path | None = None) -> None:
    if encoder not in _EXAMPLES:
        raise UserError(f"--encoder is {quoted(encoder)}; the demo takes {', '.join(_EXAMPLES)}.")
    examples = _EXAMPLES[encoder]
    test = DATA / "test.jsonl"
    types = _TYPES if encoder in PACKAGED else None
    log.info(f"The demo's made-up, model-labelled travel requests are in {DATA}.")
    with scratch_folder() as temporary:
        if types:
            scores = train(types=types, test=test, model_dir=temporary / "names", encoder=encoder).training["test"]
            print(f"Scores from names alone ({', '.join(types.values())}):")
            print_scores(scores)
            print(f"\nNow with these examples too:\n\n{examples.read_text(encoding='utf-8')}", flush=True)
        model_dir = model_dir or temporary / "model"
        tagger = train(examples, types=types, test=test, model_dir=model_dir, encoder=encoder)
        print("Scores on requests that training did not see:")
        print_scores(tagger.training["test"])
        for text, entities in zip(_TEXTS, tagger.tag(_TEXTS), strict=True):
            print(f"\n{text}")
            for entity in entities:
                print(f"  {entity.start:3}-{entity.end:<3} {entity.label:8} {entity.score:.2f}  {entity.text}")
        print(flush=True)
        del tagger
        version = export(model_dir, export_dir=export_dir or temporary / "export", check=_TEXTS)
    kept = f"It is in {version}." if export_dir else "Give --export_dir to keep it."
    print(f"The export for TF Serving tags these sentences as the model does. {kept}")
