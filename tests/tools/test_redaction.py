"""The counts of leaks and over-redaction, and the benchmarks that they are taken on."""

import random
import re
import types

import pytest

import tfner
from tests.helpers import marked
from tools.accuracy import redaction
from tools.accuracy.leaks import MASK, count, masked_spans, over_redacted
from tools.accuracy.redaction_sets import invented_documents, read_marked, template
from tools.common.corpora import first_words, from_parts


def masked(text, spans):
    return "".join(MASK if any(a <= index < b for a, b in spans) else c for index, c in enumerate(text))


@pytest.mark.parametrize("labels", [None, {"A"}])
def test_the_counts_equal_brute_force(labels):
    generator = random.Random(0)
    for _ in range(300):
        parts = [("".join(generator.choices("aé7 -", k=3)), generator.choice(["A", "B", None])) for _ in range(5)]
        record = from_parts(parts)
        spans = [sorted(generator.sample(range(16), 2)) for _ in range(generator.randrange(4))]
        redacted = masked(record.text, spans)
        entities = leaks = others = others_hidden = 0
        for index, (words, label) in enumerate(parts):
            before, after = (sum(map(str.isalnum, text)) for text in (words, redacted[3 * index : 3 * index + 3]))
            if label is None:
                others, others_hidden = others + before, others_hidden + before - after
            elif labels is None or label in labels:
                entities, leaks = entities + 1, leaks + (after > 0)
        for hidden in (spans, masked_spans(record.text, redacted)):
            assert count([record], [hidden], labels) == (entities, leaks, others, others_hidden)


def test_over_redacted_strings_leave_out_entities_and_punctuation():
    assert over_redacted(marked("Dear [Mira](PER), hello"), [(0, 10), (12, 14)]) == ["Dear ", "el"]


@pytest.mark.parametrize("redacted", ["[PER] left", "████ lost"])
def test_a_redaction_that_is_not_a_mask_is_refused(redacted):
    with pytest.raises(ValueError, match="not the original"):
        masked_spans("Mira left", redacted)


def test_presidio_gets_the_highest_threshold_with_its_fewest_leaks():
    findings = [[(0, 4, "PERSON", 0.8), (9, 13, "PERSON", 0.4), (5, 8, "PERSON", 0.1), (9, 13, "URL", 0.9)]]
    assert redaction.best_threshold([marked("[Mira](PER) met [Ines](PER)")], findings, {"PER": ["PERSON"]}) == 0.4


def test_a_template_ignores_the_entities_and_the_case():
    texts = ("I am [Mira](PER).", "i am [tomas](PER) [holt](PER).", "I was [Mira](PER).")
    first, second, third = (template(marked(text)) for text in texts)
    assert first == second != third


def test_marks_can_span_lines_and_must_be_closed(tmp_path):
    path = tmp_path / "marked.txt"
    path.write_text("=== one\nTo «PER Mira\nHolt».\n=== two\nNobody\n", encoding="utf-8")
    first, second = read_marked(path)
    assert (first.entities, second.text) == ((tfner.Entity(3, 12, "Mira\nHolt", "PER"),), "Nobody")
    path.write_text("=== one\nTo «PER Mira\n", encoding="utf-8")
    with pytest.raises(tfner.UserError, match="one has a broken mark"):
        read_marked(path)


def test_the_invented_parts_share_their_types_and_no_full_name(tmp_path):
    benchmark = invented_documents(tmp_path)
    parts = [[e for r in part for e in r.entities] for part in (benchmark.train, benchmark.dev, benchmark.test)]
    assert len(benchmark.train) == 20 and len({frozenset(e.label for e in part) for part in parts}) == 1
    names = [{e.text.lower() for e in part if e.label in ("PER", "ORG") and " " in e.text} for part in parts]
    assert len(set.union(*names)) == sum(map(len, names))


def test_the_tool_reports_a_redaction_that_misses_one_type(tmp_path, set_constants, stand_in, monkeypatch, capsys):
    gold = {record.text: record.entities for record in invented_documents(tmp_path).dev}

    def redact(texts, style):
        return [masked(text, [(e.start, e.end) for e in gold[text] if e.label != "USERNAME"]) for text in texts]

    (tmp_path / "tfner.json").write_text("{}")
    monkeypatch.setattr(tfner, "load", lambda _: types.SimpleNamespace(redact=redact))
    peer = stand_in(analyze=lambda texts: [[] for _ in texts])
    set_constants(redaction, trained=lambda *_, **__: tmp_path, start_worker=peer)
    redaction.main([str(tmp_path), str(tmp_path), "--benchmarks=documents", "--words=400", "--show"])
    output = capsys.readouterr().out
    assert "Leak of USERNAME" in output and "Leak of PER" not in output
    entities = [entity for record in first_words(invented_documents(tmp_path).dev, 400) for entity in record.entities]
    missed = sum(entity.label == "USERNAME" for entity in entities)
    assert re.search(rf"all +tfner +{missed}/{len(entities)} .* 0\.00%", output)
    assert re.search(rf"all +Presidio 0\.00 +{len(entities)}/{len(entities)} ", output)


def test_errors_on_the_test_part_are_not_shown(tmp_path, capsys):
    with pytest.raises(SystemExit):
        redaction.main([str(tmp_path), str(tmp_path), "--split=test", "--show"])
    assert "only on dev" in capsys.readouterr().err
