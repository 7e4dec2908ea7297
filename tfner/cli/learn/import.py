"""Make a tagger of a fine-tuned Hugging Face model.

usage: tfner import --source=HUB_NAME[@REVISION]|FOLDER --model_dir=D [--dev=F] [--test=F] [--rules=F]

The source is a BERT, DistilBERT, ELECTRA, RoBERTa, CamemBERT or XLM-R for token classification, with its labels in any
scheme. Nothing is trained. Prints the scores on --test, or else on --dev.
"""

from typing import Any

from tfner.cli.flags import MODEL_OUTPUT, SAVED_RULES, TEST, Flag, option_flags
from tfner.cli.printing import print_results
from tfner.workflows.import_model import IMPORT_OPTIONS, import_model

FLAGS = [
    Flag("source", "The model to import: a name on the Hugging Face hub, or a folder.", str, required=True),
    Flag("dev", "Labelled data that the model has not learned from, to calibrate its scores."),
    TEST,
    SAVED_RULES,
    *MODEL_OUTPUT,
    *option_flags(*IMPORT_OPTIONS),
]


def run(**given: Any) -> None:
    print_results(import_model(**given).training)
