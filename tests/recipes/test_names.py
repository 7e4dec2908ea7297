"""--types, --extend and pre-training with names, on tiny encoders."""

import dataclasses
import re

import numpy as np
import pytest

import tfner
from tests.encoders import FAST, make_encoder
from tests.helpers import ROOT, found, marked, travel, write
from tests.networks import end_to_end, new_encoder, settings_for
from tfner import chain
from tfner.heads.names import NamesHead
from tfner.heads.priors import Prior, logits_of
from tfner.models.name_vectors import NameEncoder
from tfner.models.value_prototypes import ValuePrototypes
from tfner.pretrained.source import open_pretrained, reading_any_case
from tfner.text.subword_ids import SubwordFeaturizer

TEST = travel(60, seed=1)


def only(label, records):
    return [dataclasses.replace(r, entities=tuple(e for e in r.entities if e.label == label)) for r in records]


def test_descriptions_alone_make_a_model_that_says_it_is_not_calibrated(command, tmp_path, named_encoder):
    (tmp_path / "types.txt").write_text("# Travel\nWHO: we met\n\nWHERE: the train\n")
    status, _, error = command("train", "--types=types.txt", f"--encoder={named_encoder}", "--model_dir=model")
    assert status == 0 and "not calibrated" in error
    (tmp_path / "text.txt").write_text("7 : Mira Holt visits Oslo .\n")
    _, output, error = command("tag", "--model_dir=model", "--input=text.txt", "--to=typed")
    assert "[Mira Holt](WHO) visits [Oslo](WHERE)" in output and "not calibrated" in error


def test_a_type_with_only_a_name_is_found_beside_one_with_examples(tmp_path, named_encoder):
    tagger = tfner.train(only("PER", travel(4)), types=["LOC"], model_dir=tmp_path, encoder=named_encoder)
    assert tagger.types == ("LOC", "PER") and tagger.evaluate(TEST).f1 > 0.8


def test_names_that_contradict_their_examples_get_no_weight():
    tags, gold = chain.TagSet(["A", "B"], "io"), np.array([0, 1, 2] * 12)
    states, everything = np.eye(3, dtype=np.float32)[gold], np.ones(3, bool)
    fitting = np.vstack([np.diag([0, 4, 4]), [0, -2, -2]]).astype(np.float32)

    def head(names, words=36, weight=None):
        return Prior(tags, 0 * names, names, weight, everything, everything).head(states[:words], gold[:words])

    assert not head(fitting[:, [0, 2, 1]]).any()
    np.testing.assert_allclose(head(fitting, weight=0.5), fitting / 2)
    assert head(fitting, words=3)[1, 1] == 4 > head(fitting)[1, 1] > 2


def test_extending_adds_a_type_and_keeps_the_old_ones_though_they_are_not_all_labelled(tmp_path, encoder, capsys):
    old = tfner.train(only("PER", travel(60)), model_dir=tmp_path / "old", encoder=encoder, dev_share=0)
    new = tfner.train(only("LOC", travel(60, 3)), extend=tmp_path / "old", model_dir=tmp_path / "new", scheme="io")
    assert "`scheme` has no effect" in capsys.readouterr().err
    assert list(new.training["cross_validation"]["types"]) == ["LOC"]
    kept = [new.network.head.tags.names.index(name) for name in old.network.head.tags.names]
    for before, after in zip(old.network.head.weights, new.network.head.weights, strict=True):
        np.testing.assert_array_equal(before.numpy(), after.numpy()[..., kept])
    record = marked("5 : Tomas visits Kyoto .")
    assert found(new.tag_records([record])) == [[("Tomas", "PER"), ("Kyoto", "LOC")]]

    partly = [record if number < 4 else only("LOC", [record])[0] for number, record in enumerate(travel(60, 3))]
    omitted = sum(entity.label == "PER" for record in travel(60, 3)[4:] for entity in record.entities)
    new = tfner.train(partly, extend=tmp_path / "old", model_dir=tmp_path / "partly")
    counted = int(re.search(r"sure of (\d+) mentions", capsys.readouterr().err)[1])
    assert 0.9 * omitted <= counted <= omitted
    assert new.evaluate(TEST).types["PER"].f1 > 0.9
    assert new.training["cross_validation"]["types"]["PER"]["precision"] > 0.6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train", "--train is missing"),
        ("train --types=a,b --encoder=bilstm", "bilstm cannot read names"),
        ("train --types=a,b --encoder={plain}", "cannot read names"),
        ("train --types=a,a", "listed twice"),
        ("train --types=a,,b", "cannot be the name"),
        ("train --types=typse.json", "typse.json: cannot read it"),
        ("train --types=a --recipe=finetune", "needs examples"),
        ("train --types=a --unlabeled=data.jsonl", "needs some examples"),
        ("train --types=a --train=data.jsonl --epochs=1 --encoder={named}", "would unlearn the types"),
        ("train --train=data.jsonl --extend={stored}/model-v1", "is a BiLSTM"),
        ("pretrain --train=data.jsonl --types=a", "need --objective=names"),
        ("pretrain --train=data.jsonl --objective=names --encoder={plain} --teacher={plain}", "not pre-trained with"),
    ],
)
def test_a_request_that_cannot_work_is_refused(arguments, message, command, tmp_path, encoder, named_encoder):
    write(tmp_path / "data.jsonl", travel(5))
    filled = arguments.format(plain=encoder, named=named_encoder, stored=ROOT / "tests/stored")
    status, _, error = command(*filled.split(), "--model_dir=model")
    assert status == 1 and message in error and not (tmp_path / "model").exists()


def test_a_folded_head_gives_the_logits_of_its_formula():
    draws = np.random.default_rng(0)
    shapes = {name: weight.shape for name, weight in NamesHead.create(5, 3, 0).named_weights().items()}
    weights = {name: draws.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    state, vectors = draws.normal(size=5), draws.normal(size=(2, 3)).astype(np.float32)
    query, terms = (state @ weights[name] + weights[f"{name}_bias"] for name in ("projection", "prefixes"))
    expected = {"O": terms[0]}
    for label, vector in zip("XY", vectors, strict=True):
        correction = np.maximum(vector @ weights["up"] + weights["up_bias"], 0) @ weights["down"] / 6**0.5
        expected |= {f"{prefix}-{label}": query @ (vector + correction[:3]) + terms[1] for prefix in "BS"}
        expected |= {f"{prefix}-{label}": query @ (vector + correction[3:]) + terms[2] for prefix in "IE"}
    tags = chain.TagSet(["X", "Y"], "iobes")
    *kernel, bias = NamesHead(weights).fold_for(vectors, tags)
    np.testing.assert_allclose(state @ kernel + bias, [expected[name] for name in tags.names], atol=1e-4)


def test_a_names_vector_does_not_depend_on_the_other_names(encoder):
    names = NameEncoder(open_pretrained(str(encoder)))
    together, alone = names.embed(["we", "the train is late", "Oslo"]), names.embed(["Oslo"])
    np.testing.assert_allclose(together.of_texts(["Oslo"]), alone.matrix, atol=1e-5)


def test_capitals_are_read_in_lower_case_and_an_uncased_student_learns_case(tmp_path, encoder, named_encoder):
    folder = make_encoder(tmp_path / "bert", "bert")
    source = reading_any_case(open_pretrained(str(folder)))
    features = SubwordFeaturizer(source.vocabulary, 100, marks_case=True).encode(
        *end_to_end([["we", "Mira", "iPod", "OSLO"], ["MIRA", "IN", "OSLO", "."]])
    )
    assert features.cases.numpy()[features.firsts.numpy()].tolist() == [[0, 1, 2, 3], [0, 0, 0, 0]]
    settings = {"objective": "names", "encoder": folder, "name_encoder": str(encoder), "teacher": named_encoder}
    tfner.pretrain(write(tmp_path / "corpus.jsonl", travel(80)), model_dir=tmp_path / "student", **settings)
    assert open_pretrained(str(tmp_path / "student")).read_weights()["cases"].any(axis=1)[:2].all()


def test_a_transformer_can_be_the_student(tmp_path, named_encoder, model_dir):
    texts = [record.text for record in travel(200, seed=2)]
    settings = FAST | {"encoder": named_encoder, "epochs": 8, "dev_share": 0}
    student = tfner.distill(model_dir, unlabeled=texts, model_dir=tmp_path, **settings)
    assert student.network.head.tags.scheme == "iobes" and student.evaluate(TEST).f1 > 0.8


def test_example_values_find_a_type_whose_name_says_nothing(named_encoder):
    def f1(types):
        return tfner.load(types=types, encoder=named_encoder).evaluate(TEST).f1

    mentions = {(entity.label, entity.text) for record in travel(20) for entity in record.entities}
    values = {name: ", ".join(sorted(text for label, text in mentions if label == name)) for name in ("PER", "LOC")}
    assert f1({name: f"is, e.g. {own}" for name, own in values.items()}) > f1({"PER": "is", "LOC": "is"}) + 0.1


def test_a_prototypes_logit_is_highest_for_its_own_value_and_zero_without_values(encoder):
    layer = new_encoder(settings_for(encoder=encoder))
    matrix = ValuePrototypes(layer).weights([["Oslo"], [], ["\u200b"], ["1234"]])
    states = layer(layer.featurizer.encode(*end_to_end([["Oslo"], ["1234"], ["late"]]))).numpy()[:, 0]
    assert logits_of(matrix, states)[:, [0, 3]].argmax(axis=0).tolist() == [0, 1] and not matrix[:, 1].any()
