import ipaddress
import itertools
import json
import random
import re
import unicodedata
from pathlib import Path

import pytest
from faker import Faker

import tfner
from tests.helpers import found, marked, travel, write
from tfner import Record, UserError
from tfner.rules.builtin_patterns import BUILTINS
from tfner.rules.expressions import BLOCK_SIZE, CORE_MATCHES

STORED = Path(__file__).parents[1] / "stored"
SYLLABLES = ["qa", "qe", "qi", "qo", "qu", "xa", "xe"]
TERMS = {" ".join(random.Random(seed).choices(SYLLABLES, k=2 + seed % 3)) for seed in range(40)}
EXPRESSIONS = {"ACCOUNT": r"\bAX-[0-9]{6}\b", "RUN": r" ?z+y? ?", "FIRST": "^#[a-z]+", "KEY": "(?s)<<.*?>>"}
EXPRESSIONS |= {"LINE": r"(?m)^code \d{4}$", "LINES": r"§.\r\n.|¶.\n.", "NAME": "Noël-\\pL+|Re\u0301my|서울"}
RULES = [{"label": "TERM", "pattern": term} for term in sorted(TERMS)]
RULES += [{"label": "CUSTOMER", "pattern": term} for term in ("Orsk Mills", "Straße & Holt's", "Lima")]
RULES += [{"label": "CUSTOMER", "pattern": term} for term in ("İpek Işık", "blue-heron", "red–fox")]
RULES += [{"label": label, "regex": regex} for label, regex in EXPRESSIONS.items()]
RULES += [{"label": name, "builtin": name} for name in BUILTINS]


@pytest.fixture(scope="module")
def ruled():
    return tfner.load(STORED / "hashed-v2", rules=RULES)


def matches(tagger, texts):
    """The entities that rules find in each text."""
    return [[(e.start, e.end, e.label) for e in row if e.label not in tagger.types] for row in tagger.tag(texts)]


def check(tagger, *examples):
    records = list(map(marked, examples))
    expected = [[(e.start, e.end, e.label) for e in record.entities] for record in records]
    assert matches(tagger, [record.text for record in records]) == expected


def test_terms_match_whole_words_across_case_lines_and_markup(ruled):
    check(
        ruled,
        "[ORSK\r\nmills](CUSTOMER)'s and _[Or\xadsk&nbsp;Mills](CUSTOMER)_, not Orsk Millstone or Norsk Mills",
        "Orsk\n\nMills or Orsk\tMills or Orsk",
        "Mills and [STRASSE &amp; HOLT’S](CUSTOMER)",
    )


def test_terms_equal_a_search_from_left_to_right(ruled):
    texts = [" ".join(random.Random(seed).choices(SYLLABLES, k=60)) for seed in range(100, 120)]
    pattern = re.compile(r"\b(?:{})\b".format("|".join(sorted(TERMS, key=len, reverse=True))))
    expected = [[(*match.span(), "TERM") for match in pattern.finditer(text)] for text in texts]
    assert matches(ruled, texts) == expected and all(expected)


def test_terms_match_any_dash_and_any_turkish_i(ruled):
    check(
        ruled,
        "[İPEK IŞIK](CUSTOMER), [ipek ışık](CUSTOMER) and [I\u0307pek Is\u0327ık](CUSTOMER), not Ipek Isik",
        "[blue\u2011heron](CUSTOMER), [blue–heron](CUSTOMER), [blue\u2212heron](CUSTOMER) and [red-fox](CUSTOMER)",
    )


def test_expressions_equal_pythons_across_the_seams_of_chunks(ruled):
    pieces = ["AX-123456", "AX-1234567", "#é", "#ab", "😀", "\x01", "\0", "z" * 30, "zy", "z", ";"]
    texts = ["#ab;" + ";".join(random.Random(seed).choices(pieces, k=12_000)) for seed in range(2)]
    texts += ["", "z" * 5 * BLOCK_SIZE + f"; <<{'w ' * 5 * BLOCK_SIZE}>> <<>> <<{'w' * BLOCK_SIZE}"]
    searches = {label: re.compile(EXPRESSIONS[label], re.ASCII) for label in ("ACCOUNT", "RUN", "FIRST", "KEY")}
    expected = [
        sorted((*match.span(), label) for label, search in searches.items() for match in search.finditer(text))
        for text in texts
    ]
    assert len(searches["RUN"].findall(texts[0])) > 3 * CORE_MATCHES and len(expected[-1]) == 3
    assert matches(ruled, texts) == expected
    check(ruled, "a [zz](RUN) b [AX&#45;12\u200b3456](ACCOUNT)")


def test_expressions_read_composed_text_with_any_line_ends(ruled):
    composed = (
        "é &amp; [Noël-Éloïse](NAME), [Rémy](NAME) in [서울](NAME)\n[code 4471](LINE)\n[§a\nb](LINES) [¶a\nb](LINES)"
    )
    decomposed = unicodedata.normalize("NFD", composed)
    check(ruled, composed, decomposed, decomposed.replace("\n", "\r\n"), composed.replace("\n", "\r"))


def test_a_rule_wins_over_the_model_with_a_score_of_one(ruled):
    text = "7 : Ana Lima visits Oslo ."
    tokens = tuple(match.span() for match in re.finditer(r"\S+", text))
    for record in ruled.tag_records([Record(text), Record(text, tokens=tokens)]):
        assert found([record]) == [[("Lima", "CUSTOMER"), ("Oslo", "LOC")]]  # Without rules it finds Ana Lima.
        assert record.entities[1].score < record.entities[0].score == 1


def test_a_match_in_given_tokens_is_widened_to_whole_ones(ruled):
    records = [Record("a", tokens=((0, 1),)), Record("é (AX-123456) b", tokens=((0, 1), (2, 13), (14, 15)))]
    assert ("(AX-123456)", "ACCOUNT") in found(ruled.tag_records(records))[1]


def test_built_in_patterns_find_what_faker_makes(ruled):
    Faker.seed(0)
    fakers = [Faker(locale) for locale in ("en_GB", "de_DE", "fr_FR", "nl_NL", "es_ES", "pl_PL", "no_NO", "it_IT")]
    makers = {"iban": "iban", "email": "email", "url": "uri", "card": "credit_card_number", "ip": "ipv4"}
    values = [(getattr(fake, name)(), label) for fake in fakers * 5 for label, name in makers.items()]
    values += [(str(ipaddress.ip_address(fakers[0].ipv6())), "ip") for _ in range(20)]
    values += [(re.sub("(....)", r"\1 ", value).strip().lower(), label) for value, label in values if label == "iban"]
    values = [(value, label) for value, label in values if not re.search("z|^0", value)]  # RUN, and no issuer's card.
    check(ruled, *(f"it is ([{value}]({label}))." for value, label in values))


def test_one_wrong_digit_fails_a_checksum(ruled):
    valid = ["4111 1111 1111 1111", "378282246310005", "DE89370400440532013000", "GB82 WEST 1234 5698 7654 32"]
    wrong = [
        value[:at] + digit + value[at + 1 :]
        for value, digit in itertools.product(valid, "27")
        for at in range(len(value))
        if value[at].isdigit() and value[at] != digit
    ]
    labels = [{label for *_, label in row} & {"card", "iban"} for row in matches(ruled, valid + wrong)]
    assert labels == [{"card"}] * 2 + [{"iban"}] * 2 + [set()] * len(wrong)


def test_built_in_patterns_end_where_they_should(ruled):
    check(
        ruled,
        "[4111-1111-1111-1111](card) 12/25, [NO93 8601 1117 947](iban) OK",
        "7,[https://example.com/a%20b?c=1&amp;d=(e)](url),Mira,[o'hara+x@mail.example.co.uk](email).",
        "([www.example.com/a](url)) or [example.org/in/mira](url)!",
        "[+47 22 33 44 55](phone), [(555) 010-0142 ext. 12](phone), [020 7946 0958](phone), [01.23.45.67.89](phone)",
        "exp 12/2027 [4111 1111 1111 1111](card), a_[4111111111111111](card), [4111  1111\n  1111  1111](card)",
        "IBAN[DE89370400440532013000](iban)_1 and [DE89 3704 0044 \n0532 0130 00](iban)",
        "[+44 20 7946\n0958](phone), [(415)\n555\u20112671](phone), [(+47) 22334455](phone)\n12 Main St",
        "Tel[+49 (0)30 - 123 456 78](phone), [030 / 12345678](phone), 2024-01-02 [020 7946 0958](phone)",
        "[nguyễn.o’neil@example.vn](email) [https://example.org/山田?a=1,AB&b](url)。",
        "[10.0.0.1](ip):8080 and [2001:db8::1](ip).",
        "2024-01-02 01.02.2024 10:11:12 03/04/2024 1,200.50 0.123456789 1714644669000 v1.2.3.4 1.2.3.4.5 300.1.1.1",
        "std::vector dead::beef react@18.2.0 logo@2x.png ISBN 978-3-16-148410-0 09:00-17:00",
    )


def test_a_saved_model_lists_no_term_and_keeps_its_rules(ruled, tmp_path):
    ruled.save(tmp_path / "model")
    assert not any(re.search(b"(?i)orsk|mills", file.read_bytes()) for file in (tmp_path / "model").iterdir())
    added = tfner.load(tmp_path / "model", rules=[{"label": "PLACE", "pattern": "lima"}])
    check(added, "[Orsk Mills](CUSTOMER) in [Lima](PLACE) has [AX-123456](ACCOUNT)")
    (file,) = (tmp_path / "model").glob("rules-*.json")
    file.write_text("{}")
    with pytest.raises(UserError, match="does not match its checksum"):
        tfner.load(tmp_path / "model")


def test_the_commands_take_rules(command):
    Path("saved.csv").write_text("label,term\nCUSTOMER,Orsk Mills\n")
    Path("more.jsonl").write_text(json.dumps({"label": "ACCOUNT", "regex": "AX-[0-9]+"}))
    Path("text.txt").write_text("Orsk Mills has AX-1")
    flags = [f"--train={write(Path('train.jsonl'), travel(20))}", f"--encoder={STORED / 'encoder-v1'}"]
    assert command("train", *flags, "--rules=saved.csv", "--model_dir=model", "--dev_share=0")[0] == 0
    entities = json.loads(command("tag", "--model_dir=model", "--rules=more.jsonl", "--input=text.txt")[1])["entities"]
    assert [(e["text"], e["label"]) for e in entities if e["score"] == 1] == [
        ("Orsk Mills", "CUSTOMER"),
        ("AX-1", "ACCOUNT"),
    ]
    status, _, error = command(
        "redact", "--server=http://127.0.0.1:1/v1/models/x", "--rules=more.jsonl", "--input=text.txt"
    )
    assert status == 1 and "give the rules to `tfner export`" in error
