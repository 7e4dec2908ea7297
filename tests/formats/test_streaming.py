import contextlib
import tracemalloc

import pytest

import tfner
from tests.helpers import found, marked, travel, write
from tfner import UserError
from tfner.formats import base, reading
from tfner.formats.options import ReadOptions, WriteOptions
from tfner.formats.writing import write_records
from tfner.training.disk_shuffle import DiskShuffle

WIFINE = {
    "Documents/document.vocab": "Mira 9\nHolt 8\nvisits 7\nOslo 6\nShe 5\nleft 4\n",
    "FineNE/figer.vocab": "/person\n/person/artist\n/location\n",
    "Documents/Documents/0": "ID 7\n0 1 2 3\n4 5\n3 5\nID 8\n3\n",
    "Documents/Documents/1": "ID 9\n4 2 3\n",
    "FineNE/FineEntity/0": "ID 9\n0\t2\t3\t0\t2\t-\n",
    "FineNE/FineEntity/5": "ID 7\n0\t1\t2\t0\t0\t-\n0\t0\t2\t0\t0 1\t3\n0\t3\t4\t0\t2\t-\n"
    "1\t0\t1\t2\t0\t-\n2\t0\t1\t0\t-\t4\n",
}


def corpus(tmp_path, kind, count):
    path, records = tmp_path / f"{count}.{kind}", travel(count)
    if kind == "jsonl":
        return write(path, records)
    with path.open("w", encoding="utf-8") as file:
        write_records(records, file, None, WriteOptions(to="conll"))
    if kind == "docstart":
        path.write_text(path.read_text().replace("\n\n", "\n-DOCSTART-\tO\n"))
    if kind == "words":
        blocks = [[row.split("\t") for row in block.split("\n")] for block in path.read_text().strip().split("\n\n")]
        for column, file in enumerate((path, path.with_suffix(".ner"))):
            file.write_text("".join(" ".join(row[column] for row in block) + "\n" for block in blocks))
    return path


def store_of(paths, seed=0, most=None):
    return DiskShuffle([(path, reading.stream_records(path, ReadOptions())) for path in paths], seed, most)


def wifine(path, **changes):
    for name, content in (WIFINE | changes).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(content)
    return path


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(base, "_PART_CHARACTERS", 3000)


@pytest.mark.parametrize("kind", ["jsonl", "conll", "docstart", "words"])
def test_a_stream_gives_the_same_records_and_lines_without_holding_them(tmp_path, small_parts, kind):
    path = corpus(tmp_path, kind, 3010)
    tracemalloc.start()
    store_of([path]).close()
    streaming_peak = tracemalloc.get_traced_memory()[1]
    whole = tfner.read(path)
    whole_peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert streaming_peak < whole_peak / 3
    streamed = list(reading.stream_records(path, ReadOptions()))
    assert (len(streamed), streamed, [r.where for r in streamed]) == (3010, whole, [r.where for r in whole])


@pytest.mark.parametrize("name", ["pretrain/fewnerd_dev.txt", "pretrain/multiconer2_en.conll", "snips/train"])
def test_real_corpora_stream_as_they_read(data, name):
    assert list(reading.stream_records(data / name, ReadOptions())) == tfner.read(data / name)


def test_the_parts_of_a_store_hold_each_record_once_in_a_seeded_order(tmp_path):
    paths = [corpus(tmp_path, "jsonl", 100), corpus(tmp_path, "conll", 30)]

    def places(seed, most=None):
        with contextlib.closing(store_of(paths, seed, most)) as store:
            assert list(map(sorted, store.types)) == [["1:LOC", "1:PER"], ["2:LOC", "2:PER"]]
            return [record.where for index in range(7) for part in store.part(index, 7) for record in part]

    assert sorted(places(0)) == sorted(record.where for path in paths for record in tfner.read(path))
    assert places(0) == places(0) != places(1)
    assert len(places(0, most=20)) == 20


def test_a_store_counts_a_document_as_many_sentences(tmp_path):
    path = write(tmp_path / "documents.jsonl", [marked("[Mira](PER) left. " * 2000)] * 3)
    with contextlib.closing(store_of([path])) as store:
        assert (store.size, store.sentences > 300) == (3, True)


def test_wifine_joins_mentions_by_article(tmp_path, capsys):
    records = tfner.read(wifine(tmp_path))
    assert [record.text for record in records] == ["Mira Holt visits Oslo", "She left", "Oslo", "She visits Oslo"]
    assert found(records) == [[("Mira Holt", "person/artist"), ("Oslo", "location")], [], [], [("Oslo", "location")]]
    assert "1 sentence with a name of no type, and 1 mention overlapping" in capsys.readouterr().err
    assert list(reading.stream_records(tmp_path, ReadOptions())) == records


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Documents/Documents/1", "ID 9\n4 2 6\n", "1:2: '6' is not a line number"),
        ("Documents/Documents/1", "4 2 3\n", "1:1: expected ID"),
        ("FineNE/FineEntity/0", "ID 9\n0\t2\t4\t0\t2\t-\n", "0:2: words 2 to 4 are not among the 3"),
        ("FineNE/FineEntity/0", "ID 9\n1\t2\t3\t0\t2\t-\n", "0:2: article '9' has no sentence 1"),
        ("FineNE/FineEntity/0", "", "0: the file is empty"),
        ("FineNE/FineEntity/0", "ID 9\n0 2 3 0 2 -\n", "0:2: .* separated by tabs"),
    ],
)
def test_a_fault_in_wifine_is_named_with_its_line(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        tfner.read(wifine(tmp_path, **{name: content}))
