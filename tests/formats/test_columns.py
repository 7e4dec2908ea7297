import contextlib
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfner
from tests.helpers import found
from tfner import UserError

CLEAN = "Mira\tB-PER\nHolt\tI-PER\nvisits\tO\n\nin\tO\nOslo\tB-LOC\n"
SAME = {
    "windows": "\ufeff" + CLEAN.replace("\n\n", "\n \t\n\n").replace("\n", "\r\n").rstrip(),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace("\t", "   "),
    "trailing spaces": CLEAN.replace("\n", " \n"),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "tabs and spaces": CLEAN.replace("\t", " ", 3),
    "header": "Token\tNER tag\n" + CLEAN,
    "comments": "# id = 1\n# text = Mira Holt visits\n" + CLEAN.replace("\n\n", "\n\n# id 2\tdomain=en\n#note\n"),
    "quoted": '"Mira"\t"B-PER"\n"Holt"\t"I-PER"\n"visits"\t"O"\n\n"in"\t"O"\n"Oslo"\t"B-LOC"\n',
    "commas": CLEAN.replace("\t", ","),
    "semicolons": CLEAN.replace("\t", ";").replace("\n\n", "\n;\n"),
    "tag first": "B-PER Mira\nI-PER Holt\nO visits\n\nO in\nB-LOC Oslo\n",
    "tag in the middle": "Mira B-PER NNP\nHolt I-PER NNP\nvisits O VBZ\n\nin O IN\nOslo B-LOC NNP\n",
    "numbered rows": "1 Mira B-PER\n2 Holt I-PER\n3 visits O\n\n1 in O\n2 Oslo B-LOC\n",
    "named sentences": "a Mira B-PER\na Holt I-PER\na visits O\n\nb in O\nb Oslo B-LOC\n",
    "ids": "\tword\ttag\n1-1\tMira\tB-PER\n1-2\tHolt\tI-PER\n1-3\tvisits\tO\n\n2-1\tin\tO\n2-2\tOslo\tB-LOC\n",
    "numbers and no blank line": "1 Mira B-PER\n2 Holt I-PER\n3 visits O\n1 in O\n2 Oslo B-LOC\n",
    "names and no blank line": "s1\tMira\tB-PER\n\tHolt\tI-PER\n\tvisits\tO\ns2\tin\tO\n\tOslo\tB-LOC\n",
    "joined files": CLEAN.replace("\n\n", "\n\ufeff-DOCSTART-\n\ufeff"),
    "chunks last": "Mira B-PER B-NP\nHolt I-PER I-NP\nvisits O B-VP\n\nin O B-PP\nOslo B-LOC B-NP\n",
    "empty nested column": "Mira B-PER O\nHolt I-PER O\nvisits O O\n\nin O O\nOslo B-LOC O\n",
    "underscores": CLEAN.replace("-", "_"),
    "bare": CLEAN.replace("B-", "").replace("I-", ""),
    "bare with a header": "Text\tType\n" + CLEAN.replace("B-", "").replace("I-", ""),
    "bare with comments": "# first\n#doc 1\n" + CLEAN.replace("B-", "").replace("I-", "").replace("\t", " "),
    "bmes": "Mira B-PER\nHolt E-PER\nvisits O\n\nin O\nOslo S-LOC\n",
    **{
        start: f"{start}\n" + CLEAN.replace("\n\n", f"\n{start}\n")
        for start in ("-DOCSTART-", "-DOCSTART- -X- -X- O", "O\t-DOCSTART-", "-docstart-\tO", "DOCSTART O")
    },
}


@pytest.mark.parametrize("name", SAME)
def test_ways_to_save_one_file(read, name):
    records = read(SAME[name])
    assert records == read(CLEAN)
    assert [record.text for record in records] == ["Mira Holt visits", "in Oslo"]
    assert found(records) == [[("Mira Holt", "PER")], [("Oslo", "LOC")]]


@pytest.mark.parametrize(
    ("content", "text", "entities"),
    [
        ("#Velm\tB-LOC\n#\tO\nNew Velm\tB-LOC\n", "#Velm # New Velm", [("#Velm", "LOC"), ("New Velm", "LOC")]),
        ("#Velm place\nis O\nhuge size\n", "#Velm is huge", [("#Velm", "place"), ("huge", "size")]),
        ("head -X- _ B-Job Title\nchef -X- _ I-Job Title\nis -X- _ O\n", "head chef is", [("head chef", "Job Title")]),
        ("write O\nann@example.org E-MAIL\n", "write ann@example.org", [("ann@example.org", "E-MAIL")]),
        ("p53 B\ngene I\nis O\n", "p53 gene is", [("p53 gene", "ENTITY")]),
        ("I O\nB O\nO B-GROUP\nnow O\n", "I B O now", [("O", "GROUP")]),
        ("O I\nO am\nB-PER Bo\n", "I am Bo", [("Bo", "PER")]),
        ('"\tO\nBo\tB-PER\n"\tO\n', '" Bo "', [("Bo", "PER")]),
        ('""""\tO\nBo\tB-PER\n","\tO\n', '" Bo ,', [("Bo", "PER")]),
        ('Bo,B-PER\n",",O\nso,O\n', "Bo , so", [("Bo", "PER")]),
        ("北 B-LOC\n京 I-LOC\n\u3000 O\n2 O\na O\n", "北京\u30002a", [("北京", "LOC")]),
        ("a\u2028b\tB-X\nc\x85d\tO\n", "a\u2028b c\x85d", [("a\u2028b", "X")]),
    ],
)
def test_awkward_words_and_types(read, content, text, entities):
    (record,) = read(content)
    assert (record.text, found([record])[0]) == (text, entities)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Mira\tB-PER\nvisits\nOslo\tB-LOC\n", "data.conll:2"),
        ("Mira\tB-PER\nvisits\tO\n\tB-LOC\n", "data.conll:3"),
        ("Mira B-PER\nvisits 0\nOslo B-LOC\n", "data.conll:2: '0' is not a tag"),
        ("Mira B-PER\nvisits O\nOslo LOC\n", "data.conll:3: 'LOC' is not a tag"),
        ("Mira B-PER\nvisits O\nOslo B-\n", "data.conll:3"),
        ("Mira b-per\nvisits O\nus O\n", "data.conll:1: 'b-per' is not a tag"),
        ("Mira PER-B\nvisits O\nus O\n", "data.conll:1: 'PER-B' is not a tag"),
        ("in O\nNew York B-LOC\nnow O\n", "data.conll:2"),
        ("in O\nNew B-LOC York I-LOC\nnow O\n", "data.conll:2"),
        ("Al B-PER\nmet O\nBo B-PER sure\n", "data.conll:3"),
        ("met O\nBo B-PER 0.93\n", "data.conll:2"),
        ("Al\tB-PER\nmet\tO\n\n#Paris B-LOC\nnow\tO\n", "data.conll:4"),
        ("Al S-PER\nin O\nOslo S-LOC\nx MISC\n", "data.conll:4: 'MISC' is not a tag"),
        ("Mira O\n# late comment\nvisits O\n", "data.conll:2"),
        ("Mira NNP\nvisits VBZ\n", "no column of tags"),
        ("Mira visits Oslo today.\nShe likes it.\n", "no column of tags"),
        ("Mira 1\nleft 0\n", "`labels="),
        ("Ana\tB-PER\nLeón\tB-LOC\n".encode("latin-1"), "data.conll:2.*`encoding"),
        (CLEAN.encode("utf-16"), "data.conll:1.*`encoding"),
        ("", "empty"),
    ],
)
def test_refusals_name_the_place(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_options_settle_what_is_ambiguous(read, capsys):
    two = "Velm NNP B-NP B-LOC\nferry NN I-NP O\n"
    assert found(read(two)) == [[("Velm", "LOC")]]
    assert "tags from column 4" in capsys.readouterr().err
    assert found(read(two, tag_column=3, word_column=2)) == [[("NNP NN", "NP")]]
    assert found(read("Mira 1\nleft 0\n", labels="O,B-PER")) == [[("Mira", "PER")]]
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == read(CLEAN)
    with pytest.raises(UserError, match=r"data\.conll:1: the tag 2 is a number with no name"):
        read("Mira 2\nleft 0\nBo 1\n", labels="O,B-PER")
    with pytest.raises(UserError, match="`tag_column` is 5"):
        read(two, tag_column=5)


def test_the_few_inner_entities_of_a_nested_corpus_are_not_taken_for_its_tags(read):
    records = read("Oslo B-ORG B-LOC\nbank I-ORG O\n\n" + "Mira B-PER O\nleft O O\n\n" * 5)
    assert found(records) == [[("Oslo bank", "ORG")], *[[("Mira", "PER")]] * 5]


def test_a_stray_tag_is_repaired_and_named(read, capsys):
    records = read("Mira B-PER\nmet O\nBo I-PER\nin O\nOslo B-LOC\nand O\nLyon B-LOC\n")
    assert found(records) == [[("Mira", "PER"), ("Bo", "PER"), ("Oslo", "LOC"), ("Lyon", "LOC")]]
    (notice,) = capsys.readouterr().err.splitlines()
    assert "data.conll:3: 'I-PER' is not legal here in BIO" in notice


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=600)
@given(st.lists(st.sampled_from([*'\n\n\t\t  ,"#O1{', "B-X", "I-X", "word", "-DOCSTART-", "\u3000"]), max_size=25))
def test_any_file_gives_sound_records_or_a_message(read, pieces):
    with contextlib.suppress(UserError):
        for record in read("".join(pieces)):
            assert all(entity.text == record.text[entity.start : entity.end] != "" for entity in record.entities)


def test_parallel_files(tmp_path):
    (tmp_path / "seq.in").write_text("Mira  Holt visits \r\n\r\nin Oslo")
    (tmp_path / "seq.out").write_text("B-PER I-PER O \n\nO B-LOC\n\n")
    assert found(tfner.read(tmp_path)) == [[("Mira Holt", "PER")], [("Oslo", "LOC")]]
    (tmp_path / "a.words").write_text("in Oslo\nin Lyon\n")
    with pytest.raises(UserError, match="tags are missing"):
        tfner.read(tmp_path / "a.words")
    (tmp_path / "a.ner").write_text("O B-LOC\nO\n")
    assert [problem["message"][:34] for problem in tfner.inspect(tmp_path / "a.words")["problems"][:1]] == [
        "left out, as 1 tag for the 2 words"
    ]
    (tmp_path / "a.ner").write_text("O B-LOC\n")
    with pytest.raises(UserError, match=r"a\.ner:2: 0 tags for the 2 words"):
        tfner.read(tmp_path / "a.words")
    with pytest.raises(UserError, match="several corpora"):
        tfner.read(tmp_path)


@pytest.mark.parametrize(
    ("name", "records", "types"),
    [
        ("wnut17/wnut17train.conll", 3394, 6),
        ("wnut17/emerging.dev.conll", 1009, 6),
        ("wnut17/huang2021/few_shot_5_0.words", 30, 6),
        ("snips/train", 13084, 39),
        ("atis/train", 4478, 79),
        ("mit_restaurant/restauranttrain.bio", 7660, 8),
        ("mit_movie/trivia10k13train.bio", 7816, 12),
        ("wikigold/wikigold.conll.txt", 1696, 4),
        ("pretrain/fewnerd_dev.txt", 16219, 66),
        ("pretrain/multiconer2_en.conll", 15099, 33),
    ],
)
def test_real_corpora_have_their_published_sizes(data, name, records, types):
    corpus = tfner.read(data / name)
    assert (len(corpus), len({entity.label for record in corpus for entity in record.entities})) == (records, types)


def test_reported_cases(data, command):
    cases = data.parent / "cases"
    if not cases.is_dir():
        pytest.skip("there is no folder of cases beside the corpora")
    expected = json.loads((cases / "expected.json").read_text(encoding="utf-8"))
    assert len(expected) >= 14
    for name in expected:
        status, output, error = command("convert", f"--input={cases / name}", "--to=jsonl")
        entities = [[[e["text"], e["label"]] for e in json.loads(line)["entities"]] for line in output.splitlines()]
        assert (status, entities) == ((0, expected[name]["entities"]) if "entities" in expected[name] else (1, []))
        assert all(words in error for words in expected[name].get("error_mentions", []))
