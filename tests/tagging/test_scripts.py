"""Scripts that a model cannot read, and those that have no spaces."""

import contextlib
import itertools
import random

import pytest
import re2
import tokenizers

import tfner
from tests.encoders import make_encoder
from tests.helpers import found, marked, travel
from tfner import Record
from tfner.client.protocol import request_for
from tfner.corpus.scripts import SCRIPTS, scripts_of_examples, scripts_of_vocabulary, word_in
from tfner.exporting import saved_model
from tfner.exporting.verify import SessionTagger, check_equal
from tfner.training.examples import Examples

FOREIGN = ["今天天气很好", "วันนี้อากาศดี", "Сегодня хорошо", "&#29579;&#20255;"]
NAMES, PLACES, OTHERS = ["สมชาย", "มาลี"], ["เชียงใหม่", "ภูเก็ต"], ["ไป", "ชอบ", "วันนี้"]
KIN = ["ວຽງຈັນ", "ໄປ", "ភ្នំពេញ", "ទៅ", "ရန်ကုန်", "သွား"]  # Lao, Khmer and Myanmar.


@pytest.fixture
def eager(tagger, monkeypatch):
    """The shared model, made to mark every word that it may."""
    monkeypatch.setattr(tagger, "outside_bias", -100.0)
    monkeypatch.setattr(tagger, "warns_of_unread", True)
    return tagger


def test_no_entity_holds_an_emoji_or_a_script_that_the_model_cannot_read(eager, capsys):
    eager.tag(["Zoë 😀"])
    assert capsys.readouterr().err == ""
    records = [Record(f"Mira {text} Oslo", where=f"line {n}") for n, text in enumerate(["👍🏽❤️", *FOREIGN], 1)]
    assert [[text for text, _ in row] for row in found(eager.tag_records(records))] == [["Mira", "Oslo"]] * 5
    eager.tag(FOREIGN)
    (warning,) = capsys.readouterr().err.splitlines()
    assert warning.startswith("line 2: the text has words in a script") and '`encoder="multilingual"`' in warning


def test_redaction_hides_what_the_model_cannot_read(tagger, url, capsys):
    texts = [f"7 : {text} 😀" for text in FOREIGN]
    for each in (tagger, tfner.Client(url)):
        assert each.redact(texts) == each.redact(texts, types=["PER"]) == ["7 : [UNREADABLE] 😀"] * 4
        assert each.redact(texts, types=["EMAIL"]) == texts
    assert '`encoder="multilingual"`' in capsys.readouterr().err


def test_a_client_warns_as_a_tagger_does(url, capsys):
    assert tfner.Client(url).tag(FOREIGN) == [[]] * 4
    assert "a script that the model cannot read" in capsys.readouterr().err


def test_a_symbol_or_a_look_alike_letter_is_no_foreign_word():
    words = ["μg", "β", "M\u043escow", "٣", "Αθήνα", "в", "北"]
    assert [word for word in words if re2.fullmatch(word_in(SCRIPTS), word)] == words[-3:]


def test_examples_teach_a_script_unless_it_is_a_stray_word():
    english = travel(300)
    assert scripts_of_examples([*english, marked("[北京](LOC) 😀😀 да")]) == set()
    assert scripts_of_examples([*english, marked("[北京](CITY) has [★★](RATING)")]) == {"Han", "Emoji"}
    assert scripts_of_examples([*english, *[marked("[Mira](PER) уехала вчера 😀😀😀😀😀")] * 20]) == {"Cyrillic"}


def test_a_vocabulary_needs_more_than_a_script_s_letters():
    letters = [chr(point) for point in range(0x430, 0x450)]
    assert scripts_of_vocabulary([*letters, *(f"##{letter}" for letter in letters)]) == set()
    assert scripts_of_vocabulary(map("".join, itertools.permutations(letters, 2))) == {"Cyrillic"}


@pytest.fixture(scope="module")
def thai(tmp_path_factory):
    """A probe over a tiny XLM-R that has some Thai pieces, and that encoder's own tokenizer."""
    folder, words = tmp_path_factory.mktemp("thai"), [*NAMES, *PLACES, *OTHERS, *KIN]
    filler = map("".join, itertools.permutations("กขคฆงจฉซฌญฎฏฐฑฒณ", 2))
    pieces = [(piece, -5.0) for piece in [*words, *(f"▁{word}" for word in words), *filler]]
    encoder = make_encoder(folder / "encoder", "xlm-roberta", pieces=pieces)
    pick = random.Random(0).choice
    examples = [marked(f"{n} [{pick(NAMES)}](PER){pick(OTHERS)}[{pick(PLACES)}](LOC){pick(OTHERS)}") for n in range(30)]
    rules = [{"label": "TERM", "pattern": "ขค"}]
    tfner.train(examples, model_dir=folder / "model", encoder=encoder, rules=rules, dev_share=0)
    return tfner.load(folder / "model"), tokenizers.Tokenizer.from_file(str(encoder / "tokenizer.json"))


def test_letters_are_joined_into_the_pieces_that_the_encoder_s_tokenizer_gives(thai):
    tagger, tokenizer = thai
    pick = random.Random(0).choices
    texts = ["".join(pick([*NAMES, *PLACES, *OTHERS, *KIN, "กข"], k=6)) for _ in range(50)]
    pieces = [[piece.lstrip("▁") for piece in tokenizer.encode(text).tokens if piece != "▁"] for text in texts]
    assert tagger.words([Record(text) for text in texts]) == pieces
    laid_out = [Record("Mira,มาลีไป 12\n\nไปมาลี"), Record(""), Record("มา"), Record("ลี")]
    assert tagger.passages(laid_out) == [[["Mira", ",", "มาลี", "ไป", "12", ",", "ไป", "มาลี"]], [], [["มา"]], [["ลี"]]]


def test_a_span_that_ends_within_a_piece_is_widened_for_training(thai):
    examples = Examples([marked("ไปสม[ชา](PER)[ยไ](LOC)ป")], thai[0].word_pattern)
    examples.segmenter = thai[0].segmenter
    ((words, spans, _),) = examples.as_tokenised
    assert (words, spans) == (["ไป", "สมชาย", "ไป"], [(1, 2, "PER"), (2, 3, "LOC")])


def test_thai_entities_and_terms_are_found_here_and_in_the_export(thai, tmp_path):
    tagger, records = thai[0], [Record("99 มาลีไปภูเก็ตวันนี้"), Record("กขคฆ"), Record("Mira 北京"), Record("")]
    expected = list(tagger.tag_records(records))
    assert found(expected)[0] == [("มาลี", "PER"), ("ภูเก็ต", "LOC")]
    assert ("ขค", "TERM") in found(expected)[1]  # It crosses two pieces.
    assert "Thai" not in tagger.unknown_scripts and "Han" in tagger.unknown_scripts
    tagger.network.encoder.prepare_export()
    saved_model.write_saved_model(tagger, tmp_path, xla=False)
    saved_model.write_warmup([request_for(records)], tmp_path)
    with contextlib.closing(SessionTagger(tmp_path)) as session:
        check_equal(expected, list(session.tag_records(records)))
        assert list(session.redact_records(records)) == list(tagger.redact_records(records))
