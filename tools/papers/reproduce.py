"""Runs a table of one of the two papers on every corpus in the data folder, and prints it beside the paper's figures.

    python -m tools.papers.reproduce TABLE DATA RUNS [--corpora=A,B] [--runs=N] [flags of tfner train, for every run]

lester1   CRF, constrained and greedy decoding      huang2   six methods at 5 shots, 10% and 100% (--sizes)
lester4   the CRF with and without constraints      huang3   IO and BIO at 5 shots
lester5   the same runs' epochs to converge         huang4   prototypes without training (--shots)
lester6   how ambiguous each corpus's tags are
schemes   IOBES against BIO, as in Lester's text

RUNS keeps every result, so tables share runs, and a stopped command resumes. RUNS/reports gets JSON and plots.
"""

import argparse
import dataclasses
import json
import random
import sys
import zlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import tfner
from tfner.cli.learn.compare import print_comparison, settings_of
from tfner.cli.main import run as run_command
from tfner.cli.printing import print_table
from tfner.comparison.plot import write_plot
from tfner.core.model_folder import holds_model
from tools.common.command_line import new_parser, run_tool
from tools.common.corpora import Corpus, glove, read_corpus
from tools.papers import published

_CONFIGS = Path(__file__).resolve().parents[2] / "configs"
_SMALL_PRETRAINING = {  # For corpora far smaller than WiFiNE.
    "linear": ["--batch_size=8", "--learning_rate=7e-5", "--head_learning_rate=2e-3", "--clip_norm=20"],
    "prototype": ["--episode_support=2", "--episode_queries=3"],
}
Flags = argparse.Namespace


class Comparison(NamedTuple):
    """A part of a table: the configurations, the other arguments of `tfner.compare`, and the paper's means."""

    title: str
    configurations: dict[str, dict[str, Any]]
    arguments: dict[str, Any]
    paper: dict[str, float]
    measure: str = "f1"


def run_comparison(flags: Flags, corpus: Corpus, comparison: Comparison) -> None:
    """Runs a comparison, prints its means beside the paper's, and saves its JSON and its plot."""
    title, configurations, arguments, paper, measure = comparison
    scoring = {"test": corpus.test, "keep_shared": True}  # The papers score whole test sets.
    result = tfner.compare(configurations, runs_dir=flags.runs_dir, **scoring, **arguments)
    title = f"{flags.table} {corpus.name} {title}".strip()
    scale = 100 if measure == "f1" else 1
    rows = []
    for entry in result["configurations"]:
        if entry["name"] in paper and entry[measure]:
            ours = scale * entry[measure]["mean"]
            theirs = paper[entry["name"]]
            rows.append([entry["name"], f"{ours:.2f}", f"{theirs:g}", f"{ours - theirs:+.2f}"])
    print(f"\n{title}\n")
    print_comparison(result)
    print()
    print_table([measure, "ours", "the paper", "gap"], rows, has_total=False)
    sys.stdout.flush()
    path = flags.runs_dir / "reports" / title.replace(" ", "-")
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".json").write_text(json.dumps(result | {"published": paper}), encoding="utf-8")
    write_plot(result, path.with_suffix(".png"))


def _settings(flags: Flags, *files: str) -> dict[str, Any]:
    """Returns the settings of these flag files in configs/. Flags on the command line win over them."""
    return settings_of(*(f"--flagfile={_CONFIGS / file}.flags" for file in files), *flags.train_flags)


def _bilstms(flags: Flags, corpus: Corpus, setting: str, values: Iterable[str], paper: dict[str, float]) -> Comparison:
    """Returns a comparison of BiLSTMs that differ in one setting."""
    files = [] if flags.defaults else [f"lester2020/{corpus.name}"]
    base = {"encoder": "bilstm", "keep_words": "all"} | _settings(flags, *files)
    base["vectors"] = base.get("vectors") or glove(flags.data)
    arguments = {"train": corpus.train, "dev": corpus.dev, "seeds": flags.runs or 10}
    return Comparison("", {value: base | {setting: value} for value in values}, arguments, paper)


def lester1(flags: Flags, corpus: Corpus) -> None:
    paper = published.LESTER_F1[corpus.name]
    run_comparison(flags, corpus, _bilstms(flags, corpus, "decoder", ("crf", "constrained", "greedy"), paper))


def lester4(flags: Flags, corpus: Corpus) -> None:
    paper = published.LESTER_F1[corpus.name]
    run_comparison(flags, corpus, _bilstms(flags, corpus, "decoder", ("crf", "unconstrained_crf"), paper))


def lester5(flags: Flags, corpus: Corpus) -> None:
    comparison = _bilstms(flags, corpus, "decoder", ("crf", "unconstrained_crf"), published.LESTER_EPOCHS)
    arguments = comparison.arguments | {"seeds": flags.runs or 30}
    run_comparison(flags, corpus, comparison._replace(measure="best_epoch", arguments=arguments))


def lester6(_: Flags, corpus: Corpus) -> None:
    keys = ("ambiguity", "strictly_dominated", "easy_first", "easy_last")
    rows = []
    for (name, scheme), shares in published.LESTER_DYNAMICS.items():
        if name == corpus.name:
            found = tfner.inspect(corpus.train, dev=corpus.dev, scheme=scheme)
            ours = ("-" if found[key] is None else f"{100 * found[key]:.1f}" for key in keys)
            rows.append([f"{name}, {scheme}", *map("{} ({})".format, ours, shares)])
    print_table(["ours (the paper's)", *keys], rows, has_total=False)


def schemes(flags: Flags, corpus: Corpus) -> None:
    paper = {"iobes": published.LESTER_F1[corpus.name]["constrained"]}
    run_comparison(flags, corpus, _bilstms(flags, corpus, "scheme", ("iobes", "bio"), paper))


def nsp_encoder(flags: Flags, head: str) -> str:
    """Returns the encoder for the columns with noisy supervised pre-training: a flag's, or one trained once on DATA."""
    if given := getattr(flags, f"nsp_{head}"):
        return given
    corpora = sorted((flags.data / "pretrain").glob("[!.]*"))
    is_small = not any("wifine" in path.name.lower() for path in corpora)
    config = _CONFIGS / "huang2021" / f"nsp_{head}.flags"
    changes = list(_SMALL_PRETRAINING[head]) if is_small else []
    if flags.nsp_size:
        changes.append(f"--max_records={flags.nsp_size}")
    settings = settings_of(f"--flagfile={config}")
    description = repr([sorted(settings.items()), changes, [(path.name, path.stat().st_size) for path in corpora]])
    model_dir = flags.runs_dir / f"nsp_{head}-{zlib.crc32(description.encode()):08x}"
    if not holds_model(model_dir):
        if not corpora:
            raise tfner.UserError(f"{flags.data / 'pretrain'} has no corpus. Supply one, or give --nsp_{head}=default.")
        paths = [f"--train={','.join(map(str, corpora))}", f"--model_dir={model_dir}"]
        if status := run_command(["pretrain", f"--flagfile={config}", *changes, *paths]):
            sys.exit(status)
    return str(model_dir)


def _column(flags: Flags, corpus: Corpus, column: str, *files: str) -> dict[str, Any]:
    """Returns the settings of one of Huang et al.'s methods, with those of further flag files."""
    settings = _settings(flags, *(f"huang2021/{file}" for file in (column, *files)))
    if "nsp" in column:
        settings["encoder"] = nsp_encoder(flags, "prototype" if column == "p_nsp" else "linear")
    if column.endswith("_st"):  # The authors' code reads a tenth of the training text.
        count = min(flags.unlabeled_size or len(corpus.train) // 10, len(corpus.train))
        settings["unlabeled"] = random.Random(0).sample(corpus.train, count)
    return settings


def _chosen(flags: Flags, names: Collection[str], means: Iterable[float]) -> dict[str, float]:
    """Returns the paper's means by column, for the columns that --columns asks for."""
    return {name: mean for name, mean in zip(names, means, strict=False) if name in (flags.columns or names)}


def _five_shots(flags: Flags, corpus: Corpus) -> dict[str, Any]:
    return {"train": [corpus.support(number) for number in range(flags.runs or 10)], "seeds": 1}


def huang2(flags: Flags, corpus: Corpus) -> None:
    for size, means in zip(published.HUANG_SIZES, published.HUANG_2[corpus.name], strict=True):
        if size in flags.sizes and (paper := _chosen(flags, published.HUANG_COLUMNS, means)):
            if size == "5":
                title = "5 shots"
                files = []
                arguments = _five_shots(flags, corpus)
            else:
                title = size.replace("%", " per cent")
                files = ["larger"]
                arguments = {"train": corpus.train, "seeds": flags.runs or 1}
                if size == "10%":
                    arguments["fraction"] = 0.1
            columns = {name: _column(flags, corpus, name, *files) for name in paper}
            run_comparison(flags, corpus, Comparison(title, columns, arguments, paper))


def huang3(flags: Flags, corpus: Corpus) -> None:
    for scheme, means in published.HUANG_3[corpus.name].items():
        paper = _chosen(flags, published.HUANG_3_COLUMNS, means)
        columns = {name: _column(flags, corpus, name, f"table3_{scheme}") for name in paper}
        run_comparison(flags, corpus, Comparison(scheme, columns, _five_shots(flags, corpus), paper))


def huang4(flags: Flags, corpus: Corpus) -> None:
    table = published.HUANG_4[corpus.name]
    for shots, means in zip(published.HUANG_SHOTS, zip(*table.values(), strict=True), strict=True):
        if str(shots) in flags.shots:
            paper = _chosen(flags, table, means)
            rows = {}
            for name in paper:
                rows[name] = _settings(flags, f"huang2021/table4_{name.removesuffix('_nsp')}")
                if name.endswith("_nsp"):
                    rows[name]["encoder"] = nsp_encoder(flags, "prototype")
            arguments = {"command": "adapt", "train": corpus.train, "shots": shots, "seeds": flags.runs or 10}
            run_comparison(flags, corpus, Comparison(f"{shots} shots", rows, arguments, paper))


def _read_as_lester(data: Path, name: str) -> Corpus:
    return read_corpus(data, name, by_intent=False)


def _read_as_huang(data: Path, name: str) -> Corpus:
    """Reads a corpus. SNIPS has types by intent, and comes from its original release if the data folder has that."""
    is_original = name == "snips" and (data / "snips_original").is_dir()
    return dataclasses.replace(read_corpus(data, "snips_original" if is_original else name), name=name)


class Table(NamedTuple):
    run: Callable[[Flags, Corpus], None]  # Measures and prints the table for one corpus.
    read: Callable[[Path, str], Corpus]
    corpora: Collection[str]  # Those that the paper has in this table.
    columns: Collection[str] = ()  # What --columns may name.


_TABLES = {
    "lester1": Table(lester1, _read_as_lester, published.LESTER_F1),
    "lester4": Table(lester4, _read_as_lester, ["conll2003"]),
    "lester5": Table(lester5, _read_as_lester, ["conll2003"]),
    "lester6": Table(lester6, _read_as_lester, published.LESTER_F1),
    "schemes": Table(schemes, _read_as_lester, ["conll2003"]),
    "huang2": Table(huang2, _read_as_huang, published.HUANG_2, published.HUANG_COLUMNS),
    "huang3": Table(huang3, _read_as_huang, published.HUANG_3, published.HUANG_3_COLUMNS),
    "huang4": Table(huang4, _read_as_huang, published.HUANG_4, published.HUANG_4["atis"]),
}


def parse(arguments: list[str]) -> Flags:
    def names(text: str) -> list[str]:
        return text.split(",")

    parser = new_parser(__doc__, passes_flags_on=True)
    parser.add_argument("table", choices=_TABLES)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs_dir", type=Path)
    parser.add_argument("--corpora", type=names, help="default: all of the table's that DATA has")
    parser.add_argument("--runs", type=int, help="seeds or support sets in each cell; default: the paper's number")
    parser.add_argument("--defaults", action="store_true", help="tfner's BiLSTM settings, in place of Lester's Table 9")
    parser.add_argument(
        "--columns", type=names, help="some of Huang's methods, such as lc,p_nsp or single,multiple_nsp"
    )
    parser.add_argument("--sizes", type=names, default=published.HUANG_SIZES, help="default: 5,10%%,100%%")
    parser.add_argument("--shots", type=names, default=list(map(str, published.HUANG_SHOTS)), help="default: all six")
    parser.add_argument("--unlabeled_size", type=int, help="sentences to self-train on; default: a tenth of the corpus")
    for head in _SMALL_PRETRAINING:
        parser.add_argument(f"--nsp_{head}", help="a pre-trained encoder; default: one trained on DATA/pretrain")
    parser.add_argument("--nsp_size", type=int, help="records of DATA/pretrain to train it on; default: all")
    flags, train_flags = parser.parse_known_args(arguments)
    flags.train_flags = train_flags
    for name, known in (
        ("corpora", _TABLES[flags.table].corpora),
        ("columns", _TABLES[flags.table].columns),
        ("sizes", published.HUANG_SIZES),
        ("shots", list(map(str, published.HUANG_SHOTS))),
    ):
        if set(getattr(flags, name) or ()).difference(known):
            parser.error(f"--{name} must be among {', '.join(known)}" if known else f"{flags.table} takes no --{name}")
    return flags


def main(arguments: list[str]) -> None:
    flags = parse(arguments)
    table = _TABLES[flags.table]
    wanted = flags.corpora or table.corpora
    present = [name for name in wanted if (flags.data / name).is_dir()]
    if missing := ", ".join(name for name in wanted if name not in present):
        print(f"{flags.data} lacks {missing}. Run `python -m tools.data.download` for them.", file=sys.stderr)
    if not present:
        sys.exit(1)
    print("docs/papers.md says how the vectors, the pre-training and some splits differ from the papers'.")
    for name in present:
        table.run(flags, table.read(flags.data, name))


if __name__ == "__main__":
    run_tool(main)
