import gc
import itertools
import json
import shutil
import weakref
from unittest import mock

import numpy as np
import pytest

import tfner
from tests.helpers import marked, snapshot, travel
from tfner import Record, UserError
from tfner.core import model_folder
from tfner.tagging.base import MAX_CHARACTERS


def spans(entities):
    return [(entity.start, entity.end, entity.text, entity.label) for entity in entities]


def test_offsets_count_code_points_of_the_untouched_text(tagger):
    record = marked("😀\u00a0:\r\n [Mira  Holt](PER) visits\t[Oslo](LOC).")
    assert spans(tagger.tag([record.text])[0]) == spans(record.entities)


def test_a_text_is_the_same_alone_and_in_company(tagger):
    text = "7 : Ana Lima visits Port Velm."
    (alone,) = tagger.tag([text])
    empty, beside, _, blank = tagger.tag(["", text, "we met Tomas today . " * 400, " \n"])
    assert (empty, blank, spans(beside)) == ([], [], spans(alone))
    assert [entity.score for entity in beside] == pytest.approx([entity.score for entity in alone], abs=1e-4)
    assert len(alone) == 2


def test_nothing_in_a_long_text_is_lost_or_cut_at_a_seam(tagger):
    # Eleven words a sentence, so that over 128 sentences a window's edge falls at every place in one.
    record = marked("5 : [Jonas van Berg](PER) visits [Port Velm](LOC) today , . " * 500)
    assert spans(tagger.tag([record.text])[0]) == spans(record.entities)


def test_given_tokens_are_kept_whole(tagger):
    record = Record("7 : Mira visits New York .", tokens=((0, 1), (2, 3), (4, 8), (9, 15), (16, 24), (25, 26)))
    (tagged,) = tagger.tag_records([record])
    assert tagged.tokens == record.tokens
    assert tagged.entities
    assert all(e.start in dict(record.tokens) and e.end in dict(record.tokens).values() for e in tagged.entities)


def test_many_lengths_cause_one_trace(model_dir, monkeypatch):
    tagger, traces = tfner.load(model_dir), []
    real = tagger.network.encoder.featurizer.encode
    monkeypatch.setattr(tagger.network.encoder.featurizer, "encode", lambda *rows: traces.append(1) or real(*rows))
    for length in range(1, 101):
        tagger.tag(["Oslo " * length])
    assert len(traces) == 1


def test_much_long_text_is_decoded_by_xla_to_the_same_entities(tagger, monkeypatch):
    texts = [" ".join(record.text for record in travel(300, seed)) for seed in range(2)]
    texts[1] = " ".join([texts[1]] * 6)
    find = mock.Mock(wraps=tagger.pipeline.finder._traced_find)
    monkeypatch.setattr(tagger.pipeline.finder, "_traced_find", find)
    (alone,), (beside, _) = tagger.tag(texts[:1]), tagger.tag(texts)
    assert [call.args[0] for call in find.call_args_list] == [False, True]  # Whether it used XLA.
    assert len(alone) > 200 and [(e.start, e.end, e.label) for e in alone] == [
        (e.start, e.end, e.label) for e in beside
    ]
    assert [e.score for e in alone] == pytest.approx([e.score for e in beside], abs=1e-4)


def test_records_stream(tagger):
    source = (Record("we met Mira today .", id=index) for index in itertools.count())
    assert [record.id for record in itertools.islice(tagger.tag_records(source), 5000)] == list(range(5000))


def test_refused_texts(tagger):
    long, broken, fine = tagger.tag_records(map(Record, ["x" * (MAX_CHARACTERS + 1), "\ud83d", "x" * MAX_CHARACTERS]))
    assert (long.entities, broken.entities, fine.error) == (None, None, None)
    assert "limit is 1,000,000" in long.error
    for texts in ("one string", [None], ["x" * (MAX_CHARACTERS + 1)]):
        with pytest.raises(UserError):
            tagger.tag(texts)


class Frame:
    """Like a DataFrame, it iterates over the names of its columns."""

    columns = ("text",)

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize("table", [Frame(), {"text": ["Mira visits Oslo."]}])
def test_a_table_is_not_taken_for_its_column_names(tagger, model_dir, tmp_path, table):
    calls = [
        lambda: tagger.tag(table),
        lambda: list(tagger.tag_records(table)),
        lambda: tfner.suggest(tagger, table, 1),
        lambda: tfner.export(model_dir, export_dir=tmp_path, check=table),
        lambda: tfner.distill(model_dir, unlabeled=table, model_dir=tmp_path),
    ]
    for call in calls:
        with pytest.raises(UserError, match="Give one column"):
            call()


def test_the_temperature_changes_scores_only(model_dir):
    tagger, text = tfner.load(model_dir), "7 : Ana Lima visits Port Velm."
    (cold,) = tagger.tag([text])
    tagger.temperature *= 3
    (warm,) = tagger.tag([text])
    assert spans(warm) == spans(cold)
    assert all(0 < after.score < before.score <= 1 for before, after in zip(cold, warm, strict=True))


def test_a_folder_moves_and_holds_only_data(tagger, tmp_path):
    tagger.save(tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "模型 (copy)")
    assert sorted(file.suffix for file in moved.iterdir()) == [".json", ".json", ".safetensors"]
    texts = [record.text for record in travel(20, seed=1)]
    assert tfner.load(moved).tag(texts) == tagger.tag(texts)
    with pytest.raises(UserError, match="`overwrite=True`"):
        tagger.save(moved)


@pytest.mark.parametrize("surviving_writes", [0, 1, 2])
def test_an_interrupted_save_leaves_the_old_model(model_dir, tmp_path, monkeypatch, surviving_writes):
    path = shutil.copytree(model_dir, tmp_path / "model")
    (path / "notes.txt").write_text("mine")
    old, changed = model_folder.read_model(path), tfner.load(path)
    changed.network.head.bias.assign(np.ones(changed.network.head.bias.shape))
    writes = itertools.count()

    def sync(_):
        if next(writes) == surviving_writes:
            raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("os.fsync", sync)
        changed.save(path, overwrite=True)
    assert model_folder.read_model(path).manifest == old.manifest
    changed.save(path, overwrite=True)
    assert (model_folder.read_model(path).weights["head/bias"] == 1).all()
    assert (len(list(path.glob("weights-*"))), (path / "notes.txt").read_text()) == (1, "mine")


def edit(**changes):
    def apply(path):
        manifest = json.loads((path / "tfner.json").read_text())
        (path / "tfner.json").write_text(json.dumps(manifest | changes))

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: next(path.glob("weights-*")).unlink(), "damaged.*weights-"),
        (lambda path: next(path.glob("weights-*")).write_bytes(b"cut"), "does not match its checksum"),
        (lambda path: (path / "tfner.json").write_text("{"), "not valid JSON"),
        (lambda path: (path / "tfner.json").write_text("[]"), "damaged"),
        (lambda path: (path / "tfner.json").unlink(), "has no tfner.json"),
        (edit(format_version=99), "format version 99"),
        (edit(files={"weights": "../x", "vocabulary": "../x"}), "names the file"),
        (edit(types=["PER"]), "do not fit"),
        (edit(types=["PER", "LOC"]), "reordered or renamed"),
        (edit(types=[1, 2]), "damaged"),
        (edit(model={"decoder": "other"}), "damaged"),
        (edit(temperature=0), "temperature"),
        (edit(splitting="(a+)+b"), "splits text into"),
    ],
)
def test_a_bad_folder_gets_one_message(model_dir, tmp_path, damage, message):
    path = shutil.copytree(model_dir, tmp_path / "model")
    damage(path)
    before = snapshot(path)
    with pytest.raises(UserError, match=message):
        tfner.load(path)
    assert snapshot(path) == before


def test_a_dropped_tagger_frees_its_weights(transformer_dir):
    tagger = tfner.load(transformer_dir)
    tagger.tag(["Mira visits Oslo."])
    handle = weakref.ref(tagger.network.encoder.word_table.value.handle)
    del tagger
    gc.collect()
    assert handle() is None
