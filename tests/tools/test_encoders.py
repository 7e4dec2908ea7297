"""The tools that build the packaged encoders. Their JAX driver is not tested, as tfner does not install JAX."""

import itertools
import random
import re

import numpy as np
import pytest

from tests.helpers import marked, travel
from tests.networks import end_to_end
from tfner.pretrained.packaged import read_adapter
from tfner.pretrained.source import open_pretrained
from tools.encoders import batches, corpora, generate, prepare
from tools.encoders.names_model import NamesModel


@pytest.mark.parametrize("name", ["personal", "fields"])
def test_every_template_is_filled_and_its_entities_are_whole(name):
    draws = random.Random(0)
    values = generate.Values(draws, ["en_US"])
    for section in generate.read_sections(generate.TEXTS / f"{name}.txt"):
        for record in itertools.islice(generate.generate(section, {}, values, draws), 10 * len(section.templates)):
            assert not re.search(r"\{[a-z /]+\}|\w\|\w|%[#?]{3}", record.text)
            assert all(e.text == e.text.strip() and e.label in section.values for e in record.entities)


def test_a_measured_sentence_is_left_out_however_it_is_written(monkeypatch):
    records = [marked("[Mira](PER) left, at 5."), marked("[Ana](PER) came.")]
    monkeypatch.setattr(corpora, "_measured_texts", lambda data: {corpora.letters("MIRA left at 5")})
    monkeypatch.setattr(corpora, "_public", lambda data, draws: [("wfb1k", "all", records, {})])
    monkeypatch.setattr(corpora, "_generated", lambda draws: [])
    kept = [example.words for corpus in corpora.read_corpora(None) for example in corpus.examples]
    assert kept == [["Ana", "came", "."]] * 2


def test_a_packed_batch_gives_the_states_that_tfner_gives(encoder, tmp_path):
    model, rows = NamesModel(open_pretrained(str(encoder)), 4), [record.text.split() for record in travel(30)]
    prepare.write_encoder(model, itertools.chain(*rows), tmp_path)
    packer = batches.Packer(batches.read_json(tmp_path / "pieces.json.xz"))
    packer.add(rows, packer.places_for(rows))
    start, ours = read_adapter(tmp_path / "start.safetensors"), model.reader.encoder
    start["pieces"] = np.pad(start["pieces"], [(0, 0), (0, int(start["unused_pieces"][0]))])
    weights = [start[name].T if name in batches.FROZEN else start[name] for name in model.weights]
    states, _ = model.read(weights, packer.features(), np.zeros((1, 4), np.float32))
    padded = ours(ours.featurizer.encode(*end_to_end(rows))).numpy()
    expected = np.concatenate([values[: len(row)] for values, row in zip(padded, rows, strict=True)])
    np.testing.assert_allclose(states[: len(expected)], expected, atol=0.1)


def test_the_loss_compiles_to_programs_of_fixed_shapes(encoder, tmp_path):
    prepare.write_programs(NamesModel(open_pretrained(str(encoder)), 4), 4, tmp_path, has_teacher=False)
    for name in ("read", "learn"):
        program = (tmp_path / f"{name}.mlir").read_text()
        assert "stablehlo.dot" in program and not re.search(r"tensor<[\dx]*\?|custom_call|mhlo\.erf", program)
