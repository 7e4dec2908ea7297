"""The tasks of pre-training with names: what is on offer, and which name wins."""

import json
import random
from collections import Counter

import numpy as np
import pytest

import tfner
from tfner.corpus.schemes import Span
from tfner.heads.name_targets import lay_out
from tfner.pretrained.type_names import NameVectors, Wording
from tfner.recipes import pretraining
from tfner.training.examples import Example
from tfner.training.names.label_sets import LabelSet, broaden
from tfner.training.names.tasks import make_task

FILLERS = [Example([f"w{n}"], [Span(0, 1, f"kind {n}")]) for n in range(120)]  # They make a label set open.
POET = Example(["Mira", "Holt", "wrote"], [Span(0, 2, "poet\nwriter")])
WRITER = Example(["by", "Berg"], [Span(1, 2, "writer\nperson")])


def label_set(examples, wordings_of=lambda name: [name]):
    counts = Counter(span.label for example in examples for span in example.spans)
    return LabelSet(counts, broaden(counts), wordings_of, examples)


def unrelated_vectors(*label_sets):
    texts = sorted(set().union(*(labels.texts() for labels in label_sets)))
    return NameVectors(texts, np.eye(len(texts), dtype=np.float32))


def rows_of(examples, labels, vectors, tasks=300):
    draws = random.Random(0)
    return [row for _ in range(tasks) for row in make_task(examples, labels, vectors, draws)]


@pytest.mark.parametrize("others", [[], FILLERS], ids=["closed", "open"])
def test_the_most_specific_name_on_offer_wins_even_one_that_only_another_mention_gives(others):
    labels = label_set([POET, WRITER, *others])
    assert labels.is_open == bool(others)
    winners = Counter()
    for row in rows_of([POET], labels, unrelated_vectors(labels)):
        offered = {wording.name for wording in row.offered}
        expected = next((name for name in ("poet", "writer", "person") if name in offered), None)
        assert row.spans == [(0, 2, expected and Wording(expected), [])]
        winners[expected, len(offered & {"poet", "writer", "person"}) > 1] += 1
    assert {("poet", True), ("writer", True), ("person", False)} <= winners.keys()
    assert ((None, False) in winners) == bool(others)


def test_in_an_open_label_set_a_name_that_may_fit_too_does_not_compete():
    bard, job = Example(["x"], [Span(0, 1, "bard")]), Example(["y"], [Span(0, 1, "poet\njob")])
    labels = label_set([POET, WRITER, *50 * [bard, job], *FILLERS])
    vectors = unrelated_vectors(labels)
    vectors.matrix[vectors.rows["bard"]] = vectors.of_texts(["poet"])[0]
    rows = [row._replace(recased=[]) for row in rows_of([POET], labels, vectors, 40)]
    offered = lay_out(rows, vectors)[1].offered.reshape(len(rows), 3, -1)
    names = np.array(sorted({wording.name for row in rows for wording in row.offered}))
    only_outside = {name for words in offered for name in names[words[2] & ~words[0]]}
    assert only_outside == {"bard", "job"}


def test_a_word_chooses_only_among_the_types_of_its_own_corpus():
    first, second = ([Example(["to", "New", "York"], [Span(1, 3, label)])] * 20 for label in "AC")
    own = label_set([*first, Example(["x"], [Span(0, 1, "B")])], lambda name: [name, name.lower()]), label_set(second)
    vectors, draws = unrelated_vectors(*own), random.Random(0)
    batch = make_task(first, own[0], vectors, draws) + make_task(second, own[1], vectors, draws)
    texts, targets = lay_out(batch, vectors)
    words = np.char.lower([word for text in texts for word in text])
    names = np.array(list(vectors.rows))[targets.vectors.argmax(axis=1)]
    offered = [set(names[row]) for row in targets.offered]
    assert all(row == {"C"} or ("C" not in row and len(row & {"A", "a"}) == 1) for row in offered)
    assert ((targets.types > 0) == np.isin(words, ["new", "york"])).all()
    assert (targets.is_inner == (words == "york")).all()
    assert (targets.originals < np.arange(len(words))).any() and (words == words[targets.originals]).all()


def test_example_values_are_other_mentions_of_the_name_and_join_its_vector():
    examples = [Example(["in", city], [Span(1, 2, "city")]) for city in ("Oslo", "Kyoto", "Lima", "Accra")]
    labels = label_set(examples)
    vectors = unrelated_vectors(labels)
    wordings = {row.spans[0].wording for row in rows_of(examples[:1], labels, vectors)}
    assert {value for wording in wordings for value in wording.values} == {"kyoto", "lima", "accra"}
    assert Wording("city") in wordings
    expected = np.array([0.5, 1, 0.5, 0, 0]) / 1.5**0.5  # The texts are accra, city, kyoto, lima and oslo.
    np.testing.assert_allclose(vectors.of([Wording("city", ("kyoto", "accra"))])[0], expected, atol=1e-6)


def test_pretrain_reads_the_broader_names_of_a_file(tmp_path, encoder, monkeypatch):
    lines = [
        {"text": "Mira wrote", "entities": [{"start": 0, "end": 4, "label": "poet", "broader": "writer"}]},
        {"text": "by Berg", "entities": [{"start": 3, "end": 7, "label": "writer", "broader": "person"}]},
    ]
    (tmp_path / "named.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def stop(job, tagger, objective):
        (labels,) = objective.keywords["label_sets"]
        raise LookupError(sorted(labels.chains.values()), labels.wordings["person"])

    monkeypatch.setattr(pretraining, "_pretrain", stop)
    settings = {"objective": "names", "encoder": encoder, "name_encoder": str(encoder), "types": {"person": "a human"}}
    with pytest.raises(LookupError) as stopped:
        tfner.pretrain(tmp_path / "named.jsonl", model_dir=tmp_path / "encoder", **settings)
    assert stopped.value.args == ([["poet", "writer", "person"], ["writer", "person"]], ["person", "a human"])
