import json
import random
import zipfile

import pytest

import tfner
from tests.formats.samples import DOCCANO, FILES, FOLDERS, FOUND, NOTE, TEXTS, annotation, jsonl, save, zipped
from tests.helpers import found
from tfner import UserError
from tfner.documents.texts import read_texts
from tfner.formats.containers import json_files
from tfner.formats.options import ReadOptions, TextOptions
from tfner.formats.reading import stream_records


def as_windows_saves(content):
    return content if isinstance(content, bytes) else "\ufeff" + content.rstrip("\n").replace("\n", "\r\n")


@pytest.mark.parametrize("change", [lambda content: content, as_windows_saves], ids=["clean", "windows"])
@pytest.mark.parametrize("name", [*FILES, *FOLDERS])
def test_every_format_is_recognised_by_every_kind_of_reading(tmp_path, name, change):
    root = save(tmp_path, {key: change(value) for key, value in FOLDERS.get(name, {"data": FILES.get(name)}).items()})
    path = root if name in FOLDERS else root / "data"
    records = tfner.read(path)
    assert ([record.text for record in records], found(records)) == (TEXTS, FOUND)
    assert list(stream_records(path, ReadOptions())) == records
    assert [record.text for record in read_texts(path, TextOptions(), may_be_labelled=True)] == TEXTS


@pytest.mark.parametrize("name", [*FILES, *FOLDERS])
def test_a_mutated_file_gives_records_or_a_message(tmp_path, name):
    chooser = random.Random(name)
    files = {
        k: v if isinstance(v, bytes) else v.encode() for k, v in FOLDERS.get(name, {"data": FILES.get(name)}).items()
    }
    inserts = [*(bytes([byte]) for byte in b'\0\n\r\t ,;"[]{}()<>-9\xff'), b"null", b"[]", b"{}", b"1e9", b"9" * 5000]
    inserts += [b'"x"', b"\\ud83d", b"true", b"-1", b"1.5", "²".encode()]
    outcomes = set()
    for _ in range(250):
        key = chooser.choice(sorted(files))
        data = files[key]
        start = chooser.randrange(len(data) + 1)
        end = start + chooser.choice([0, 1, 1, 2, 5, 10_000])
        save(tmp_path, files | {key: data[:start] + chooser.choice([b"", *inserts]) + data[end:]})
        try:
            records = tfner.read(tmp_path if name in FOLDERS else tmp_path / "data")
        except UserError as error:
            assert str(tmp_path) in str(error)
            outcomes.add("message")
        else:
            assert all(r.text[e.start : e.end] == e.text != "" for r in records for e in r.entities or ())
            outcomes.add("records")
    assert outcomes == {"message", "records"}


def replaced(value):
    """The JSON value with each of its parts in turn swapped for one of another kind."""
    yield from (None, "x", -1, 1.5, True, [], [[]], {}, "\ud83d")
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        for other in replaced(part):
            copy = value.copy()
            copy[key] = other
            yield copy


@pytest.mark.parametrize("name", [name for name, data in FILES.items() if data[:1] in ("{", "[")])
def test_json_of_another_shape_gives_records_or_a_message(read, name):
    content, refused = FILES[name], []
    first, *others = json.loads(content) if content[0] == "[" else map(json.loads, content.splitlines())
    for other in replaced(first):
        try:
            records = read(json.dumps([other, other, *others]), "data")
        except UserError as error:
            assert "data:1" in str(error) or "data holds no dialogue" in str(error)
            refused.append(other)
        else:
            assert all(r.text[e.start : e.end] == e.text != "" for r in records for e in r.entities or ())
    assert [other for other in replaced(first) if not isinstance(other, dict) and other not in refused] == []
    assert any(isinstance(other, dict) for other in refused)


def task(*annotations, **others):
    return {"data": {"text": "Mira left Oslo"}, "annotations": list(annotations), **others}


MIRA, OSLO = annotation("Mira left Oslo", [(0, 4, "PER")]), annotation("Mira left Oslo", [(10, 14, "LOC")])


@pytest.mark.parametrize(
    ("annotations", "kept"),
    [
        ([MIRA, OSLO], "Oslo"),
        ([MIRA, MIRA, OSLO], "Mira"),
        ([OSLO | {"ground_truth": True}, MIRA, MIRA], "Oslo"),
        ([MIRA, OSLO | {"was_cancelled": True}], "Mira"),
    ],
)
def test_one_of_several_annotations_is_kept(read, capsys, annotations, kept):
    (record,) = read(json.dumps([task(*annotations)]))
    assert [entity.text for entity in record.entities] == [kept]
    assert ("differ" in capsys.readouterr().err) == ("was_cancelled" not in annotations[-1])


def test_the_same_rule_holds_for_doccano_and_prodigy(read):
    other = [DOCCANO[0] | {"label": [[3, 7, "ORG"]]}]
    members = {"a.jsonl": jsonl(*DOCCANO), "b.jsonl": jsonl(*DOCCANO), "c.jsonl": jsonl(*other)}
    assert found(read(zipped(members))) == FOUND
    first, second = FILES["prodigy"].splitlines()
    assert found(read("\n".join([first, first, second, first.replace("PER", "ORG")]))) == FOUND


def test_what_nobody_has_finished_is_no_negative_example(read, tmp_path, capsys):
    tasks = [task(MIRA), task(), task(predictions=[MIRA]), task({"result": [], "was_cancelled": True})]
    assert [record.entities and len(record.entities) for record in read(json.dumps(tasks))] == [1, None, None]
    assert len(list(read_texts(tmp_path / "data.conll", TextOptions()))) == 4
    rows = [{"answer": "reject"}, {"answer": "accept", "_is_binary": True}, {"_input_hash": 1}, {"answer": "accept"}]
    rows += [{"answer": "accept", "_view_id": "classification"}]
    records = read(jsonl(*({"text": str(number), **row} for number, row in enumerate(rows))))
    assert [(record.text, record.entities) for record in records] == [("2", None), ("3", ())]
    notices = capsys.readouterr().err
    assert all(words in notices for words in (":1 (item 4): left out", ":1: left out, as its answer is 'reject'"))
    rows = [{"tokens": ["a"], "ner_tags": [-100]}, {"tokens": ["b"]}, {"tokens": ["c"], "ner_tags": [1]}]
    assert [record.entities and 1 for record in read(jsonl(*rows), labels="O,B-X")] == [None, None, 1]


@pytest.mark.parametrize(
    ("start", "unit"), [(9, "utf16"), (8, "codepoint"), (6, "grapheme"), (12, "utf8")], ids=lambda value: value
)
def test_offset_units(read, start, unit):
    line = jsonl({"text": "😀e\u0301\r\nat Mira's", "label": [[start, start + 4, "PER"]]})
    assert found(read(line, offset_unit=unit)) == [[("Mira", "PER")]]
    if unit != "utf8":  # No tool counts bytes, so that is never guessed.
        assert found(read(line)) == [[("Mira", "PER")]]


def test_a_record_may_have_another_unit_than_its_file(read, capsys):
    records = read(jsonl(*[{"text": TEXTS[0], "label": [[start, start + 4, "PER"]]} for start in (3, 2, 3)]))
    assert found(records) == [[("Mira", "PER")]] * 3
    assert ":2: read these offsets as codepoint" in capsys.readouterr().err


def test_every_span_of_brat_is_accounted_for_at_its_line(tmp_path, capsys):
    spans = "T1\tLOC 0 9\tPort Velm\nT2\tPER 5 9\tVelm\nT3\tX 10 13;18 22\tand Oslo\nT4\tLOC 17 22\t Oslo\n"
    files = {"a.txt": "Port Velm\r\nand old Oslo", "a.ann": spans, "b.txt": "a Mira", "b.ann": "T1\tPER 0 4\tMira\n"}
    save(
        tmp_path,
        files | {"a.txt": "Port Velm and old Oslo", "c.txt": "new", "d.txt": "a\r\nb", "d.ann": "T1\tX 2 3\tb"},
    )
    records = tfner.read(tmp_path)
    assert [(r.id, r.entities and [e.text for e in r.entities]) for r in records] == [
        ("a.txt", ["Port Velm", "Oslo"]),
        ("c.txt", None),
        ("d.txt", ["b"]),  # Its CRLF was counted as one.
    ]
    notices = capsys.readouterr().err
    for words in ("a.ann:2: rejected 'Velm'", "a.ann:3: rejected", "a.ann:4: trimmed", "b.ann:1: rejected 'a Mi'"):
        assert words in notices
    assert "6 spans = 2 kept + 1 adjusted + 3 rejected" in notices


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[a](PER)\n[Mira] (PER) left", "data:2: .*broken mark"),
        ("[a](PER)\n[Mira(PER) left", "data:2: .*broken mark"),
        ("[a](PER)\n[Mira](PER left", "data:2: .*broken mark"),
        ("[a](PER)\n(Mira)[PER] left", "data:2: .*broken mark"),
        ("[a](PER)\n[[Mira](PER) Ltd](ORG)", "data:2: .*broken mark"),
        ("[a](PER)\n[Mira]{PER} left", "data:2: .*broken mark"),
        ("[a](PER)\n[Mira](geo:city) left", "data:2: .*broken mark"),
        (json.dumps([{"text": "a", "annotation_id": 1, "x": [{"start": 0, "end": 1, "taxonomy": []}]}]), "<Labels>"),
        (jsonl({"text": "a", "label": ["spam"], "Comments": []}), "sequence labelling"),
        (jsonl({"text": "a", "annotations": [{"start_offset": 0, "end_offset": 1, "label": 7}]}), "types' names"),
        (json.dumps([task(annotation("xxxx", [(0, 4, "PER")]))]), "should give 'xxxx'.*`offset_unit"),
        (json.dumps([task({"result": [{"type": "hypertextlabels", "value": {"start": "/p"}}]})]), "<Text>"),
        (json.dumps([task(MIRA)], indent=1)[:-30], r"data:\d\d: not valid JSON"),
        (jsonl({"tokens": ["a", "b"], "ner_tags": ["O"]}), "one for each of its 2 words"),
        ("sentence,word,tag\n1,a,O\n1,,,O\n", "data:3: the row has 4 fields"),
        (FILES["conllu, misc"].replace("NER", "Gloss"), "no entity tags"),
        (zipped({"content.xml": ""}), "spreadsheet as .xlsx or CSV"),
        (NOTE.format("a", "").replace("<de", '<!DOCTYPE d [<!ENTITY a "aa">]>\n<de'), "data:2: .*expand without limit"),
    ],
    ids=range(18),
)
def test_refusals(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, "data")


def test_typed_brackets_that_are_no_marks_stay_text(read):
    line = "[Mira](PER) said [sic] (really) [here](https://example.org) a\\b \\[x\\]\\(PER\\)"
    assert read(line)[0].text == "Mira said [sic] (really) [here](https://example.org) a\\b [x](PER)"


def test_a_zip_that_expands_too_far_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_ZIP_BYTES", 10_000)
    data = zipped({"a.jsonl": " " * 6000, "b.jsonl": " " * 6000})
    understated = zipped({"a.jsonl": " " * 60_000}).replace((60_000).to_bytes(4, "little"), (60).to_bytes(4, "little"))
    with pytest.raises(UserError, match="cannot read the zip"):
        read(understated)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(UserError, match="12,000 bytes, and the limit is 10,000"):
        read(data)


def test_real_exports_keep_every_span(data):
    spans = [
        line.split("\t")[2]
        for file in sorted((data / "exports/brat").glob("*.ann"))
        for line in file.open()
        if line[0] == "T"
    ]
    assert sorted(e.text for r in tfner.read(data / "exports/brat") for e in r.entities) == sorted(
        map(str.strip, spans)
    )
    rows = [json.loads(line) for line in (data / "exports/prodigy_fashion.jsonl").open()]
    expected = [[(row["text"][span["start"] : span["end"]], span["label"]) for span in row["spans"]] for row in rows]
    assert found(tfner.read(data / "exports/prodigy_fashion.jsonl")) == expected


@pytest.mark.parametrize(
    "metadata",
    [{"entities": [{"start": 0, "end": 1, "label": "OLD"}]}, {"spans": []}, {"tokens": ["a"], "ner_tags": ["B-OLD"]}],
)
def test_keys_that_were_imported_into_a_tool_do_not_replace_its_spans(read, metadata):
    assert found(read(jsonl(*(metadata | row | {"Comments": []} for row in DOCCANO)))) == FOUND
    assert found(read(json.dumps([metadata | row for row in json.loads(FILES["label studio, min"])]))) == FOUND


def test_text_without_spaces_keeps_the_tools_unit(read):
    assert found(read(jsonl({"text": "🙂🙂我爱北京，好。", "label": [[6, 8, "LOC"]]}))) == [[("北京", "LOC")]]


def test_a_folder_is_of_one_tool_and_is_never_overwritten(tmp_path, command):
    root = save(tmp_path / "in", {"a.jsonl": FILES["doccano"], "README.txt": "notes"})
    assert "is an input" in command("convert", "--input=in", "--output=in/a.jsonl", "--overwrite")[2]
    save(root, {"b.jsonl": FILES["prodigy"]})
    assert "doccano (in/a.jsonl:1) and prodigy (in/b.jsonl:1)" in command("convert", "--input=in")[2]
    save(save(tmp_path / "brat", FOLDERS["brat"]) / ".ipynb_checkpoints", FOLDERS["brat"])
    assert found(tfner.read(tmp_path / "brat")) == FOUND


def test_an_export_can_be_scored_against_predictions_for_all_its_texts(command, tmp_path):
    tasks = [task({"result": [], "was_cancelled": True}), task(MIRA, predictions=[OSLO])]
    tasks[0]["data"] = {"text": "other"}
    save(tmp_path, {"tasks.json": json.dumps(tasks)})
    scores = json.loads(command("evaluate", "--data=tasks.json", "--predictions=tasks.json", "--json")[1])
    assert (scores["errors"]["missed"], scores["errors"]["spurious"]) == (1, 1)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("sentence_id,text,label\n1,Mira left,news\n", "Mira left"),
        (jsonl({"tokens": ["Mira", "left"], "ner_tags": [1, 0]}), "Mira left"),
        (FILES["conllu, misc"].replace("NER", "Gloss"), TEXTS[0]),
        ("-DOCSTART- -X- O\nhead -X- _ B-Job Title\nchef -X- _ I-Job Title\nleft -X- _ O\n", "head chef left"),
    ],
    ids=range(4),
)
def test_texts_to_tag_need_no_sound_labels(tmp_path, content, text):
    assert next(read_texts(save(tmp_path, {"data": content}) / "data", TextOptions())).text == text
