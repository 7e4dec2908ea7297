"""Measures what a model loses when dev sentences are rewritten in capitals, markup, wrapped lines, lists and so on.

    python -m tools.accuracy.layout DATA WORK_DIR [--model=default|bilstm|MODEL_DIR] [--corpus=conll2003]
                                    [--forms=A,B] [--sentences=N] [--retrain]

DATA is the data folder. The model "default" learns from the corpus's first five-shot support set, and "bilstm" from its
training set, with the GloVe files. WORK_DIR keeps them, and the entities that they found.

Every form is tagged as raw text, and compared with a reference that has the same entities: the clean sentences, the
same paragraphs without wrapping, or the same lists with commas. The forms with emphasis and links mark only the
entities, so they can score above their reference. Ligatures change few words, so their gap is small for any model.
"""

import argparse
import functools
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import tfner
from tfner.cli.printing import print_table
from tools.accuracy.rewriting import FORMS
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import Corpus, glove, read_corpus
from tools.common.work import answers_file, remembered, trained


def model_folder(corpus: Corpus, flags: argparse.Namespace) -> Path:
    """Returns the folder that --model names, after training the model if it is one of the tool's own."""
    if flags.model == "default":
        return trained(flags.work / f"{corpus.name}-default", corpus.support(0), retrain=flags.retrain)
    if flags.model == "bilstm":
        dev_texts = {record.text for record in corpus.dev}
        train = [record for record in corpus.train if record.text not in dev_texts][: flags.train_size]
        settings = {"encoder": "bilstm", "epochs": flags.epochs, "vectors": ",".join(map(str, glove(flags.data)))}
        folder = flags.work / f"{corpus.name}-bilstm-{len(train)}-{flags.epochs}"
        return trained(folder, train, retrain=flags.retrain, **settings)
    return Path(flags.model)


def f1_of(gold: Sequence[tfner.Record], file: Path, load: Callable[[], tfner.Tagger]) -> float:
    """Returns F1 in points. The tagger is loaded only if the file lacks its entities for some of the texts."""

    def tag(texts: list[str]) -> list:
        return [[(e.start, e.end, e.label) for e in entities] for entities in load().tag(texts)]

    texts = [record.text for record in gold]
    found = [
        tfner.Record(text, tuple(tfner.Entity(start, end, text[start:end], label) for start, end, label in spans))
        for text, spans in zip(texts, remembered(file, texts, tag), strict=True)
    ]
    return 100 * tfner.score(gold, found).f1


def main(arguments: list[str]) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--corpus", default="conll2003")
    parser.add_argument("--forms", default=",".join(FORMS), help=f"some of {', '.join(FORMS)}")
    parser.add_argument("--sentences", type=int, default=150, help="dev sentences to draw at random")
    parser.add_argument("--train_size", type=int, help="sentences for the BiLSTM, if not all")
    parser.add_argument("--epochs", type=int, default=2, help="epochs for the BiLSTM")
    parser.add_argument("--retrain", action="store_true", help="replace the model that WORK_DIR has")
    flags = parser.parse_args(arguments)
    chosen = set(flags.forms.split(","))
    if chosen.difference(FORMS):
        parser.error(f"--forms must be among {', '.join(FORMS)}")
    for name in reversed(FORMS):  # A reference comes before the forms that use it.
        if name in chosen:
            chosen.add(FORMS[name].reference)

    corpus = read_corpus(flags.data, flags.corpus, by_intent=False)
    sentences = random.Random(0).sample(corpus.dev, len(corpus.dev))[: flags.sentences]
    model_dir = model_folder(corpus, flags)
    file = answers_file(flags.work, model_dir)
    load = functools.cache(lambda: tfner.load(model_dir))
    scores = {}
    rows = []
    for name, form in FORMS.items():
        if name not in chosen:
            continue
        gold = form.rewrite(sentences)
        scores[name] = f1_of(gold, file, load)
        entities = sum(len(record.entities) for record in gold)
        change = f"{scores[name] - scores[form.reference]:+.1f}" if form.reference else ""
        rows.append([name, f"{entities:,}", f"{scores[name]:.1f}", form.reference or "", change])
    print_table(["form", "entities", "F1", "reference", "change"], rows, has_total=False)


if __name__ == "__main__":
    run_tool(main)
