"""Datasets as others publish them: in splits, with nested class labels, or with several groups of spans."""

import json
import shutil

import pyarrow
import pyarrow.parquet
import pytest
import spacy

import tfner
from tests.formats.samples import jsonl, save
from tests.helpers import found
from tfner import UserError
from tfner.documents.texts import read_texts
from tfner.formats.options import ReadOptions, TextOptions
from tfner.formats.reading import read_gold_and_predictions, stream_records

ROW = {"text": "Mira left", "entities": [{"start": 0, "end": 4, "label": "PER"}]}
CONTENTS = {"jsonl": jsonl(ROW), "yml": "nlu:\n- intent: a\n  examples: |\n    - [Mira](PER) left\n"}


def folder_of(folder, names):
    for name in names.split():
        if name.endswith(".parquet"):
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ROW]), folder / name)
        elif name.endswith(".ann"):
            save(folder, {name: "T1\tPER 0 4\tMira\n", name.replace(".ann", ".txt"): "Mira left"})
        else:
            save(folder, {name: CONTENTS[name.rpartition(".")[2]]})
    return folder


@pytest.mark.parametrize(
    "names",
    [
        "train-00000-of-00002.parquet train-00001-of-00002.parquet test-00000-of-00001-9f3a.parquet",
        "en-00000-of-00001.parquet challenge-00000-of-00001.parquet",
        "conll_Train.jsonl conll_testb.jsonl",
        "a.jsonl b.jsonl c.jsonl train.jsonl dev.jsonl",
        "corpus/train/1.ann corpus/valid/2.ann",
        "train_test_split/training_data.yml train_test_split/test_data.yml",
    ],
)
def test_a_folder_of_splits_is_not_one_set_of_labelled_data(tmp_path, names):
    folder, options = folder_of(tmp_path, names), ReadOptions()
    with pytest.raises(UserError, match="several splits"):
        tfner.read(folder)
    with pytest.raises(UserError, match="several splits"):
        list(stream_records(folder, options))
    with pytest.raises(UserError, match="several splits"):
        read_gold_and_predictions(folder, folder, options, None)
    assert len(list(read_texts(folder, TextOptions()))) == len(names.split())


def test_a_zip_of_splits_is_refused_with_their_names(tmp_path):
    archive = shutil.make_archive(tmp_path / "a", "zip", folder_of(tmp_path / "b", "train.jsonl test.jsonl"))
    with pytest.raises(UserError, match=r"test \(.*a.zip/test.jsonl\), train \(.*a.zip/train.jsonl\)"):
        tfner.read(archive)


@pytest.mark.parametrize(
    "names",
    [
        "train-00000-of-00002.parquet train-00001-of-00002.parquet",
        "train_1.jsonl training_2.jsonl latest.jsonl",
        "train_crash.ann test_results.ann a.ann b.ann c.ann",
        "train/test_results.ann train/dev_notes.ann",
    ],
)
def test_the_files_of_one_split_are_read_together(tmp_path, names):
    assert found(tfner.read(folder_of(tmp_path, names))) == [[("Mira", "PER")]] * len(names.split())


def test_class_labels_inside_a_sequence_of_mappings(tmp_path):
    number, label = {"dtype": "int64", "_type": "Value"}, {"names": ["LOC", "PER"], "_type": "ClassLabel"}
    features = {"spans": {"feature": {"start": number, "end": number, "label": label}, "_type": "Sequence"}}
    spans = [{"start": [0], "end": [4], "label": [1]}, {"start": [], "end": [], "label": []}]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.table({"text": ["Mira left", "nobody"], "spans": spans}, metadata=metadata)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert found(tfner.read(tmp_path / "a.parquet")) == [[("Mira", "PER")], []]


def test_every_span_group_of_a_docbin_is_read_or_counted(read, capsys):
    doc = spacy.tokens.Doc(spacy.Vocab(), ["Mira", "left", "Oslo"], ents=["O"] * 3)
    mira, oslo = doc.char_span(0, 4, "PER"), doc.char_span(10, 14, "LOC")

    def packed():
        return spacy.tokens.DocBin(docs=[doc]).to_bytes()

    doc.spans["ruler"] = [mira, oslo]
    assert found(read(packed())) == [[("Mira", "PER"), ("Oslo", "LOC")]]
    doc.spans["places"] = [oslo]
    assert read(packed())[0].entities is None and "2 spans of 'ruler'" in capsys.readouterr().err
    doc.ents = [mira]
    assert found(read(packed())) == [[("Mira", "PER")]]
    notices = capsys.readouterr().err
    assert "1 span of 'ruler'" in notices and "1 span of 'places', first here. `tag_column=2`" in notices
    assert found(read(packed(), tag_column=2)) == [[("Oslo", "LOC")]]
    with pytest.raises(UserError, match="1 for 'ents', 2 for 'places', 3 for 'ruler'"):
        read(packed(), tag_column=4)
