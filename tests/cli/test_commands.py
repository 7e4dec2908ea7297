import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import TFNER, TINY, as_flags, snapshot, travel, write
from tfner.tagging.base import MAX_CHARACTERS


def test_the_demo_learns_sets_the_backend_and_keeps_tensorflow_quiet(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    environment["KERAS_BACKEND"] = "jax"
    result = subprocess.run(
        [*TFNER, "demo", "--encoder=bilstm"], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    assert float(re.search(r"\(all\) +\S+ +\S+ +(\S+)", result.stdout)[1]) > 75
    assert re.search(r"city +\d\.\d\d  Porto", result.stdout)
    assert "The export for TF Serving tags" in result.stdout
    assert not re.search(r"WARNING|^[IWE]\d{4}", result.stderr, re.MULTILINE)
    assert snapshot(tmp_path) == {}


def test_tagging_then_scoring_equals_scoring_the_model(command, model_dir):
    records = travel(30, seed=1)
    write(Path("gold.jsonl"), records)
    Path("gold.jsonl").write_text(Path("gold.jsonl").read_text().replace('"LOC"', '"UNSEEN"', 3))
    assert command("tag", f"--model_dir={model_dir}", "--input=gold.jsonl", "--output=tagged.jsonl") == (0, "", "")
    _, by_file, _ = command("evaluate", "--predictions=tagged.jsonl", "--data=gold.jsonl", "--json")
    _, by_model, _ = command("evaluate", f"--model_dir={model_dir}", "--data=gold.jsonl", "--json")
    scores = json.loads(by_model)
    assert json.loads(by_file) == scores
    assert scores["support"] == sum(len(record.entities) for record in records)
    assert scores["types"]["UNSEEN"] == {"precision": 0, "recall": 0, "f1": 0, "support": 3, "covered": 1}
    assert 0.8 < scores["f1"] < 1


@pytest.fixture
def shared_tagger(tagger, monkeypatch):
    """Makes the commands use the tagger that is open already, as a new one takes seconds to trace."""
    monkeypatch.setattr("tfner.cli.tagger_flags.open_tagger", lambda *_: tagger)


def test_min_score_keeps_the_entities_that_reach_it(command, model_dir, tagger, shared_tagger):
    text = "\n".join(record.text for record in travel(8, seed=1))
    (entities,) = tagger.tag([text])
    least = sorted(entity.score for entity in entities)[len(entities) // 2]
    kept = [entity for entity in entities if entity.score >= least]
    assert tagger.tag([text], min_score=least) == [kept] != [entities]
    Path("in.txt").write_text(text)
    flags = ["--input=in.txt", "--format=document", f"--min_score={least - 1e-6}"]
    output = json.loads(command("tag", f"--model_dir={model_dir}", *flags)[1])
    assert [entity["start"] for entity in output["entities"]] == [entity.start for entity in kept]


def test_redact_writes_what_it_can_and_fails_for_the_rest(command, model_dir, shared_tagger):
    Path("in.jsonl").write_text('{"id": 1, "text": "7 : Mira visits Oslo ."}\n{"text": ["Holt"]}\n')
    status, output, error = command(
        "redact", f"--model_dir={model_dir}", "--input=in.jsonl", "--style=mask", "--types=PER"
    )
    assert (status, output) == (1, '{"id": 1, "text": "7 : ████ visits Oslo ."}\n{}\n')
    assert "in.jsonl:2" in error and "unredacted: 'id'" in error and "Holt" not in error


def test_each_input_gives_one_record_and_a_refusal_does_not_stop_the_run(command, model_dir):
    texts = ["7 : we met Mira today.", "", "x" * (MAX_CHARACTERS + 1), None, "\ud83d", "Oslo pleased Tomas ."]
    Path("in.jsonl").write_text("".join(json.dumps({"id": n, "text": text}) + "\n" for n, text in enumerate(texts)))
    status, _, error = command("tag", f"--model_dir={model_dir}", "--input=in.jsonl", "--output=out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(record["id"], "error" in record, "entities" in record) for record in records] == [
        (index, index in (2, 3, 4), index not in (2, 3, 4)) for index in range(6)
    ]
    assert records[0]["entities"] == [
        {"start": 11, "end": 15, "text": "Mira", "label": "PER", "score": pytest.approx(1, abs=0.1)}
    ]
    assert (status, "3 texts got an error record. The first is in.jsonl:3" in error) == (1, True)


def test_tag_answers_a_line_before_the_next_arrives(model_dir):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with subprocess.Popen([*TFNER, "tag", f"--model_dir={model_dir}"], env=environment, **pipes) as process:
        for name in ("Zoë", "Tomas"):
            print(f"7 : we met {name} today.", file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["entities"][0]["text"] == name
        assert process.communicate() == ("", "")
    assert process.returncode == 0


def test_convert_chooses_the_format_and_a_table_escapes_type_names(command):
    Path("in.bio").write_text("B-[red]\x1b[2J\tMira\nO\tleft\n")
    assert command("convert", "--input=in.bio", "--scheme=bilou")[1] == "Mira\tU-[red]\x1b[2J\nleft\tO\n\n"
    assert json.loads(command("convert", "--input=in.bio")[1])["tokens"] == [[0, 4], [5, 9]]
    Path("out.conll").touch(0o600)
    assert command("convert", "--input=in.bio", "--output=out.conll", "--overwrite")[0] == 0
    assert Path("out.conll").stat().st_mode & 0o777 == 0o600
    assert re.search(r"\[red]\\x1b\[2J +100.00", command("evaluate", "--data=in.bio", "--predictions=out.conll")[1])


def test_gold_and_predictions_may_be_two_columns_of_one_file(command):
    Path("both").write_text("Mira B-PER B-PER\nin O O\nOslo B-LOC B-PER\n")
    assert "--predictions_column" in command("evaluate", "--data=both", "--predictions=both")[2]
    for flags in (["--tag_column=2"], ["--tag_column=3", "--predictions_column=2"]):
        assert json.loads(command("evaluate", "--data=both", "--predictions=both", "--json", *flags)[1])["f1"] == 0.5


def test_overwrite_replaces_the_model_and_spares_other_files(command, model_dir):
    shutil.copytree(model_dir, "model")
    write(Path("model/train.jsonl"), travel(100))
    write(Path("test.jsonl"), travel(10, seed=1))
    arguments = ["--train=model/train.jsonl", "--test=test.jsonl", "--model_dir=model", "--scheme=bio"]
    status, output, _ = command("train", *arguments, "--overwrite", *as_flags(TINY))
    assert (status, output.startswith("Scores on the test set")) == (0, True)
    assert json.loads(Path("model/tfner.json").read_text())["model"]["scheme"] == "bio"
    names = sorted(re.split(r"[-.]", path.name)[0] for path in Path("model").rglob("*"))
    assert names == ["events", "tensorboard", "tfner", "train", "vocabulary", "weights"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "no command 'trian'"),
        ("train --model_dir=new", "--train is missing"),
        ("train --train=good.jsonl --model_dir=", "--model_dir is empty"),
        ("train good.jsonl", "'good.jsonl' is not a flag"),
        ("train --train=good.jsonl --model_dir=new --epoch=3", "Did you mean --epochs?"),
        ("train --train=good.jsonl --model_dir=new --epochs=many", "--epochs=many"),
        ("train --train=good.jsonl --model_dir=new --epochs=0", "--epochs is 0"),
        ("train --train=good.jsonl --model_dir=new --dropout=nan", "--dropout is nan"),
        ("train --train=good.jsonl --model_dir=new --encoder=bilstm --lstm_size=7", "even"),
        ("train --train=good.jsonl --model_dir=new --encoder=./gpt", "'./gpt' is not a folder"),
        ("train --train=good.jsonl --model_dir=new --encoding=klingon", "--encoding is 'klingon'"),
        ("train --train=good.jsonl --model_dir=new --flagfile=none.flags", "none.flags"),
        (
            "train --train=good.jsonl --model_dir=new --encoder=bilstm --vectors=none.txt",
            "--vectors: cannot read none.txt",
        ),
        ("train --train=good.jsonl --model_dir=new --dev=bad.conll", "bad.conll:2"),
        ("train --train=empty.conll --model_dir=new", "--train has no entity"),
        ("train --train=names.txt --model_dir=new", "no word outside an entity"),
        ("train --train=good.jsonl --model_dir=model", "add --overwrite"),
        ("train --train=good.jsonl --model_dir=. --overwrite", "tfner did not make"),
        ("train --train=good.jsonl --model_dir=good.jsonl/inner --overwrite", "not a folder"),
        ("tag --model_dir=model --input=none.txt --output=new.jsonl", "none.txt: no such file"),
        ("tag --model_dir=model --input=late.txt --output=good.jsonl --overwrite", "late.txt:5001"),
        ("tag --model_dir=model --input=late.txt --output=model/tfner.json --overwrite", "is an input"),
        ("tag --model_dir=.", "has no tfner.json"),
        ("evaluate --data=good.jsonl", "either --model_dir or --server or --types or --predictions"),
        ("evaluate --data=good.jsonl --predictions=empty.conll", "empty.conll:1"),
        ("convert --input=empty.conll --output=good.jsonl", "add --overwrite"),
        ("convert --input=good.jsonl --output=link.jsonl --overwrite", "is an input"),
        ("convert --input=good.jsonl --output=none/new.jsonl", "does not exist"),
        ("convert --input=good.jsonl --output=model --overwrite", "is a folder"),
        ("convert --input=good.jsonl --to=jsonl --scheme=bio", "--to=conll"),
        ("tag --model_dir=model --input=late.txt --output=o.avro", "cannot write .avro"),
        ("suggest --model_dir=model --input=late.txt --count=1 --output=o.XLS", "cannot write .xls"),
        ("convert --input=good.jsonl --output=o.spacy --to=jsonl", "does not hold jsonl"),
        ("sample --data=good.jsonl --shots=1 --rest=o.parquet.gz", "Give --rest, without .gz"),
        ("convert --input=good.jsonl --output=o.csv --to=doccano", "a .csv file does not hold doccano"),
        ("evaluate --data=good.jsonl --predictions=good.jsonl --report=o.pdf", "a report is HTML"),
        ("train --train=good.jsonl --dev=link.jsonl --model_dir=new", "--dev shares 5 of its 5 texts"),
        ("train --train=good.jsonl --test=link.jsonl --keep_shared --model_dir=new", "--test shares 5 of its 5"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(command, model_dir, tmp_path, arguments, message):
    shutil.copytree(model_dir, "model")
    Path("link.jsonl").symlink_to(write(Path("good.jsonl"), travel(5)))
    Path("bad.conll").write_text("Mira\tB-PER\nvisits\n")
    Path("empty.conll").write_text("all\tO\nquiet\tO\n")
    Path("names.txt").write_text("[Oslo](LOC)\n[Mira Holt](PER)\n")
    Path("late.txt").write_bytes(b"Oslo\n" * 5000 + b"Le\xf3n\n")
    before = snapshot(tmp_path)
    status, output, error = command(*arguments.split())
    assert (status, output, len(error.splitlines())) == (1, "", 1)
    assert message in error
    assert snapshot(tmp_path) == before
