import itertools
import json
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfner
from tests.helpers import found, marked, travel
from tests.networks import new_encoder, settings_for
from tests.server.running import running
from tfner import Record, UserError
from tfner.corpus.words import COMPOUND_PATTERN, WORD_PATTERN, pattern_for
from tfner.heads.calibration import Calibration
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.server.direct import ModelVersion
from tfner.tagging.base import MAX_CHARACTERS
from tfner.training.examples import Examples

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(("decoder", "scheme"), [("constrained", "iobes"), ("crf", "bio"), ("greedy", "io")])
def test_only_a_multiline_type_crosses_a_break_whatever_the_logits(decoder, scheme):
    settings = settings_for(encoder="bilstm", decoder=decoder, scheme=scheme, lstm_size=2, keep_words="all")
    network = Network(ModelOptions.pick(settings), ["ADDRESS", "PER"], new_encoder(settings, Counter(a=2)))
    tagger = tfner.Tagger(network, WORD_PATTERN, multiline_types=["ADDRESS"])
    gaps = random.Random(0).choices([" ", " ", "\n", "\t", "\n\n", "    "], k=2000)
    records = [Record("a" + "a".join(gaps[first : first + 20]) + "a") for first in range(0, 2000, 20)]
    normal = np.random.default_rng(0).normal
    logits = [
        normal(0, 30, (len(row), len(network.head.tags))).astype(np.float32) for (row,) in tagger.passages(records)
    ]
    entities = [
        entity for record in tagger.predict(records, logits).decode(Calibration()) for entity in record.entities
    ]
    assert {e.label for e in entities if re.search(r"[\n\t]|  ", e.text)} == {"ADDRESS"}
    assert all(e.text[0] == e.text[-1] == "a" and 0 <= e.score <= 1 for e in entities)
    assert any(e.label == "PER" and " " in e.text for e in entities)


def test_markup_and_what_is_not_seen_change_no_entity(tagger):
    forms = ["_{}_", "**{}**", "\u200e{}\u200f", "<b>{}</b>", '<a href="/7">{}</a>', "[{}](/7)"]
    changes = [str, lambda name: "\xad".join(name), lambda name: "".join(f"&#{ord(letter)};" for letter in name)]
    (clean,) = tagger.tag(["7 : Ana Lima visits Oslo ."])
    for form, change in itertools.product(forms, changes):
        names = change("Ana Lima"), change("Oslo")
        (entities,) = tagger.tag([f"7 : {form.format(names[0])} visits {form.format(names[1])} ."])
        ours = [entity for entity in entities if entity.text in names]
        assert [(e.label, pytest.approx(e.score, abs=1e-5)) for e in ours] == [(e.label, e.score) for e in clean]


def test_a_model_learns_from_the_passages_that_tagging_reads(tagger):
    record = marked(
        'Ask <a href="mailto:[mira](PER)">[Mira</a> <i id="x">Holt](PER)</i> about what happened to all of us.\n\n'
        "Thanks,\n[To\xadmas](PER)\t[Oslo](LOC)"
    )
    examples = Examples([record, *travel(3)], WORD_PATTERN)
    assert [[e.words for e in row] for row in examples.passages] == tagger.passages(examples.records)
    mentions = [" ".join(words[start:end]) for words, spans, _ in examples.passages[0] for start, end, _ in spans]
    assert (mentions, examples.multiline_types) == (["Mira Holt", "Tomas", "Oslo", "mira"], [])


def test_an_entity_that_crosses_a_break_by_way_of_exception_is_learned_in_pieces():
    examples = Examples(
        [marked("ask [Mira\nHolt](PER) in [New\tYork](LOC)"), *[marked("[Ana](PER) is")] * 10], WORD_PATTERN
    )
    assert examples.multiline_types == ["LOC"]
    assert examples.passages[0][0].spans == [(1, 2, "PER"), (3, 4, "PER"), (5, 8, "LOC")]


def test_a_type_that_crosses_lines_in_the_examples_does_so_in_a_saved_model(tmp_path):
    signatures = [marked(f"{number} : [Mira](PER) visits\n[Port Velm\nKyoto](LOC)") for number in range(10)]
    tfner.train(travel(60) + signatures, model_dir=tmp_path, encoder=STORED / "encoder-v1", dev_share=0)
    tagger = tfner.load(tmp_path)
    assert tagger.multiline_types == ("LOC",)
    assert found(tagger.tag_records([Record(signatures[0].text)])) == found(signatures[:1])


def test_every_span_of_the_layout_cases_can_be_found(data):
    path = data.parent / "cases/text/layout.jsonl"
    if not path.exists():
        pytest.skip("the layout cases do not lie beside the corpora")
    records = tfner.read(path)
    assert [problem for problem in tfner.inspect(path)["problems"] if problem["kind"] == "boundary"] == []
    examples = Examples(records, pattern_for(records))
    settings = settings_for(encoder="bilstm", lstm_size=2)
    network = Network(ModelOptions.pick(settings), examples.types, new_encoder(settings, Counter(a=2)))
    one_hot, encode = 50 * np.eye(len(network.head.tags), dtype=np.float32), network.head.tags.encode
    logits = [one_hot[[tag for e in row for tag in encode(e.spans, len(e.words))]] for row in examples.passages]
    tagged = tfner.Tagger(network, examples.pattern).predict(records, logits).decode(Calibration())
    assert (tfner.score(records, tagged).f1, examples.multiline_types) == (1, [])


def test_redaction_hides_a_doubtful_word_if_it_looks_like_a_name():
    settings = settings_for(encoder="bilstm", scheme="io", lstm_size=2, keep_words="all")
    network = Network(ModelOptions.pick(settings), ["PER"], new_encoder(settings, Counter(a=2)))
    network.head.kernel.assign(0 * network.head.kernel)
    network.head.bias.assign([1.0, 0.0])
    tagger, text = tfner.Tagger(network, WORD_PATTERN), "ask Mira for 20 of 204817 now"
    assert (tagger.tag([text]), tagger.redact([text])) == ([[]], ["ask [PER] for 20 of [PER] now"])
    tagger.outside_bias = -1.5
    assert tagger.redact([text]) == ["[PER]"]


def test_redaction_fails_closed(tagger):
    texts = ["7 : Ana Lima visits Oslo .\n\nlima@example.org", "", "nothing happened ."]
    assert tagger.redact(texts) == ["7 : [PER] visits [LOC] .\n\n[EMAIL]", "", "nothing happened ."]
    assert tagger.redact(["7 : Mira visits Oslo ."], style="mask", types=["LOC"]) == ["7 : Mira visits ████ ."]
    bad = [Record("Mira " * MAX_CHARACTERS, id=1), Record("Mira \ud800"), Record(["Mira"]), Record("Mira", error="x")]
    results = list(tagger.redact_records([*bad, marked("7 : [Mira](PER) visits Oslo .")]))
    assert [bool(record.error) for record in results] == [True] * 4 + [False] and results[0].id == 1
    assert "Mira" not in json.dumps(list(map(repr, results)))
    for arguments, message in [({"types": ["PERSON"]}, "no type 'PERSON'"), ({"style": "blur"}, "choose one of")]:
        with pytest.raises(UserError, match=message):
            tagger.redact(texts, **arguments)
    with pytest.raises(UserError, match="Text 1: It is of type bytes"):
        tagger.redact(["Mira", b"Mira"])


def test_a_name_after_a_hyphen_is_found_and_a_marked_compound_stays_whole():
    class ByWord(Network):
        def word_outputs(self, words, lengths, head):
            return 9 * tf.one_hot(tf.cast(tf.strings.regex_full_match(words, "Mira|Luc|Jean.*"), tf.int32), 3)

    settings = settings_for(encoder="bilstm", scheme="bio", lstm_size=2, keep_words="all")
    network = ByWord(ModelOptions.pick(settings), ["PER"], new_encoder(settings, Counter(a=2)))
    tagger = tfner.Tagger(network, COMPOUND_PATTERN)
    texts = ["Jean-Luc left.\n\nThanks-Mira and Jean-Luc", "", "the Well-Known ex-Mira", "Mira"]
    names = [[entity.text for entity in entities] for entities in tagger.tag(texts)]
    assert names == [["Jean-Luc", "Mira", "Jean-Luc"], [], ["Mira"], ["Mira"]]


def test_most_of_the_text_must_have_several_lines_to_count_as_documents():
    letter, lines = marked("Dear [Mira](PER),\nthe train is late.\nYours, [Ana](PER)"), travel(20)
    assert Examples([letter, lines[0]], WORD_PATTERN).are_documents
    assert not Examples([letter, *lines], WORD_PATTERN).are_documents
    assert not Examples([marked("[Mira](PER) left\r\n")], WORD_PATTERN).are_documents


def test_a_text_file_is_one_text_to_a_model_that_learned_from_documents(command, encoder, url):
    letters = [marked(f"Invoice\n[{number}](ID)\nTotal\n{number}") for number in range(8)]
    tfner.train(letters, model_dir="model", encoder=encoder, dev_share=0)
    Path("folder").mkdir()
    Path("folder/a.txt").write_text("Invoice\n3\nTotal\n3")

    def tagged(*arguments):
        status, output, _ = command(*arguments)
        assert status == 0
        return [(record["text"], record["entities"]) for record in map(json.loads, output.splitlines())]

    (whole,) = tagged("tag", "--model_dir=model", "--input=folder")
    assert [entity["text"] for entity in whole[1]] == ["3"]
    assert tagged("tag", "--model_dir=model", "--input=folder/a.txt") == [whole]
    assert tagged("suggest", "--model_dir=model", "--input=folder/a.txt", "--count=1") == [whole]
    assert len(tagged("tag", "--model_dir=model", "--input=folder/a.txt", "--format=text")) == 4
    assert len(tagged("tag", f"--server={url}", "--input=folder/a.txt")) == 4
    with running(ModelVersion.open(Path("model"), None, "auto")) as own_url:
        assert [text for text, _ in tagged("tag", f"--server={own_url}", "--input=folder/a.txt")] == [whole[0]]
