"""Typed examples: a line that was meant to have a mark never passes for a negative example."""

import gzip

import pytest

import tfner
from tests.formats.samples import save
from tests.helpers import found, marked
from tfner import UserError

NEAR_MISSES = [
    *("[Oslo|LOC]", "(Quito)[LOC]", "[Lisbon] (city)", "[Oslo]: LOC", "[Oslo][LOC]", "(Oslo)(LOC)", "{Oslo}(city)"),
    *("[Erik:PER]", "[PER Erik]", "[Erik]PER", "<PER>Erik</PER>", "Erik (PER)", "【Erik】（PER）"),
]


@pytest.mark.parametrize("miss", NEAR_MISSES)
def test_a_near_miss_is_refused_with_its_line(read, miss):
    with pytest.raises(UserError, match=r"a.txt:2: .* has a broken mark"):
        read(f"[Mira](PER) left\nwe like {miss}\n", "a.txt")


def test_one_message_names_every_such_line(read):
    with pytest.raises(UserError, match=r"a.txt:2: .*\n.*a.txt:4: "):
        read("[Mira](PER) left\n[Oslo|LOC] is far\n[Erik] left\n(Quito)[LOC] too\n", "a.txt")


@pytest.mark.parametrize("text", ["[Erik] left", "see [3] (above)", "as (Berg 2001)[4] has it", "a[i][j] = f(x)(y)"])
def test_other_brackets_are_text(read, text):
    assert [record.text for record in read(f"[Mira](PER) left\n{text}\n", "a.txt")] == ["Mira left", text]


@pytest.mark.parametrize("target", ["a", "iv", "2", "plan.pdf", "a.html", "README", "example.org", "docs/setup"])
def test_a_link_is_no_type_until_it_is_confirmed(read, target):
    with pytest.raises(UserError, match=f'a.txt:2: .*backslash.*`labels="?{target}'):
        read(f"[Mira](PER) left\nsee [this]({target})\n", "a.txt")
    assert found(read(f"see [this]({target})\n", "a.txt", labels=target)) == [[("this", target)]]
    assert read(f"[Mira](PER) has \\[this\\]\\({target}\\)\n", "a.txt")[0].text == f"Mira has [this]({target})"


def test_usual_type_names_need_no_confirming(read):
    types = ["fromloc.city_name", "depart_time.time", "person/artist", "person/actor", "Job Title", "X", "id"]
    content = "".join(f"at [this]({label})\n" for label in types)
    assert found(read(gzip.compress(content.encode()), "a.txt.gz")) == [[("this", label)] for label in types]


@pytest.mark.parametrize(("end", "fence"), [("\n", '"""'), ("\r\n", '""" '), ("\r", "“””")])
def test_an_example_between_fences_keeps_its_layout(read, end, fence):
    signature = "Regards,\n\n  [Mira\nHolt](PER)\n---\n[Oslo](LOC)"
    content = f"- [Bo](PER) left\n{fence}\n{signature}\n{fence}\n\n- nobody\n".replace("\n", end)
    records = read(content, "a.txt")
    assert records == [marked("[Bo](PER) left"), marked(signature), marked("nobody")]
    assert [records[1].where_of(entity)[-2:] for entity in records[1].entities] == [":5", ":8"]


def test_a_mark_joins_the_lines_that_it_spans(read):
    records = read("a [ b\nto [Port\nVelm](LOC) now\nc\n", "a.txt")
    assert [(record.text, record.where[-1]) for record in records] == [
        ("a [ b", "1"),
        ("to Port\nVelm now", "2"),
        ("c", "4"),
    ]


def test_a_long_example_with_one_mark_is_recognised(read):
    assert found(read('"""\n' + "more text\n" * 50 + '[Mira](PER)\n"""', "a.txt")) == [[("Mira", "PER")]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[Bo](PER)\n"""\na\n', "a.txt:2: .* no partner"),
        ('"""Hi\n[Bo](PER)\n"""\n"""Hi\n"""\n', "a.txt:1: .* shares its line"),
        ('"""\n[Bo\nLi](PER)\n\n[Al|PER]\n"""', r"a.txt:5: '\[Al\|PER\]' has a broken mark"),
        ("[Bo](PER) [Al\n\nLi](PER)", "a.txt:3: .* has a broken mark"),
    ],
)
def test_an_unclear_example_of_several_lines_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, "a.txt")


def test_dashes_separate_nothing_and_the_user_is_told(read, capsys):
    assert len(read("Hi\n[Bo](PER)\n---\nHi\n", "a.txt")) == 4
    assert "a.txt:3: each line is read as an example of its own" in capsys.readouterr().err


def test_each_file_of_a_folder_can_be_one_example(tmp_path):
    save(tmp_path, {"a.eml": 'Hi [Bo](PER),\r\n\r\n"""\r\n', "b/c.txt": "- no\n- one", "d.pdf": "%PDF-1.4"})
    assert tfner.read(tmp_path, format="document") == [marked('Hi [Bo](PER),\n\n"""'), marked("- no\n- one")]
    with pytest.raises(UserError, match="has no mark"):
        tfner.read(tmp_path / "b", format="document")
    with pytest.raises(UserError, match='add `format="document"`'):
        tfner.read(tmp_path)
