"""Every strategy must end with the weights that one device does. `xla` is a TPU's path: static, and compiled whole."""

import json
import os
import socket
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import tfner
from tests.helpers import NO_DROPOUT, TFNER, TINY, as_flags, snapshot, travel, write
from tests.networks import new_encoder, settings_for
from tfner import UserError
from tfner.core import model_folder
from tfner.core.private_apis import is_tpu_build
from tfner.corpus.words import WORD_PATTERN
from tfner.models.encoders import transformer
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.runs import cluster
from tfner.runs.devices import open_devices
from tfner.training import distributed_step, objectives
from tfner.training.distributed_step import DistributedStep
from tfner.training.episodes import Episodes
from tfner.training.examples import Examples, count_words, sentences
from tfner.training.step import Step

SMALL = {"word_size": 8, "char_size": 4, "char_filters": 8, "lstm_size": 8}
# 33 records in batches of 4 leave one for the last batch, so that one of two devices gets nothing.
UNEVEN = TINY | NO_DROPOUT | {"join_rate": 0, "clip_norm": 1, "batch_size": 4, "min_count": 1, "patience": 8}
UNEVEN |= {"keep_words": "all"}  # A rare word gets a random hashed row, which each device draws as it does dropout.


def after_an_epoch(strategy, encoder, objective="supervised", optimizer="adam", precision="float32", **model):
    """The weights before and after, and the losses. Batches have 5, 5 and 1 labelled rows."""
    if strategy == "xla" and is_tpu_build():  # Each test tries it last, so the other strategies have been compared.
        pytest.skip("tensorflow-tpu cannot run XLA on a CPU")
    settings = settings_for(encoder=encoder, optimizer=optimizer, precision=precision, **SMALL | NO_DROPOUT | model)
    settings |= {"batch_size": 5, "join_rate": 0, "clip_norm": 1, "min_count": 1}
    if encoder != "bilstm":
        settings |= dict.fromkeys(["learning_rate", "word_learning_rate"], 1e-4 if optimizer == "adam" else 0.1)
    examples, unlabeled = Examples(travel(11), WORD_PATTERN), sentences(travel(12, seed=1), WORD_PATTERN)
    counts = examples.word_counts() + count_words(unlabeled)
    with open_devices(strategy) as devices:
        with devices.scope():
            # Each word counts twice, so that none gets a random hashed row.
            network = Network(ModelOptions.pick(settings), examples.types, new_encoder(settings, counts + counts))
            if objective == "students":
                unlabeled = [
                    e._replace(soft_labels=np.random.default_rng(0).dirichlet([1] * network.head.width, len(e.words)))
                    for e in unlabeled
                ]
                objective = objectives.MixedLabels(network, settings, examples, unlabeled, epochs=1)
            elif settings["head"] == "prototype":
                objective = Episodes(network, settings, lambda _: [examples])
            else:
                objective = objectives.Supervised(network, settings, lambda _: [examples])
            step = (Step if strategy == "single" else DistributedStep)(objective, devices)
        before, batches = [weight.numpy() for weight in step.weights], objective.batches(0)
        losses = list(step.run(batches, [1.0] * len(batches)))
    for weight in step.weights if strategy == "mirrored" else ():
        np.testing.assert_array_equal(*weight.values)
    return before, [weight.numpy() for weight in step.weights], losses


@pytest.mark.parametrize(
    ("kind", "settings", "strategies"),
    [
        ("bilstm", {"decoder": "constrained", "objective": "students"}, ["xla"]),
        ("bilstm", {"decoder": "crf", "optimizer": "sgd"}, ["mirrored", "xla"]),
        ("transformer", {"decoder": "greedy", "head": "prototype"}, ["mirrored", "xla"]),
        ("transformer", {"decoder": "constrained", "objective": "students"}, ["mirrored"]),
        ("transformer", {"decoder": "unconstrained_crf"}, ["xla"]),
    ],
)
def test_steps_equal_those_of_one_device(encoder, monkeypatch, kind, settings, strategies):
    monkeypatch.setattr(distributed_step, "_STEPS_PER_DATASET", 2)
    if (kind, strategies) == ("transformer", ["mirrored"]):  # Its batches then go through in parts.
        monkeypatch.setattr(transformer, "_MAX_SUBWORDS_PER_PASS", 25)
    encoder = encoder if kind == "transformer" else kind
    before, expected, losses = after_an_epoch("single", encoder, **settings)
    assert max(np.abs(new - old).max() for new, old in zip(expected, before, strict=True)) > 1e-4
    for strategy in strategies:
        _, weights, its_losses = after_an_epoch(strategy, encoder, **settings)
        np.testing.assert_allclose(its_losses, losses, rtol=1e-4)
        for ours, theirs in zip(weights, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=0)


def test_a_compiled_bilstm_uses_no_cudnn_beside_a_gpu(monkeypatch):
    """XLA cannot compile cuDNN's kernel, which Keras chooses as soon as it sees a GPU."""
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    _, _, expected = after_an_epoch("single", "bilstm")
    np.testing.assert_allclose(after_an_epoch("xla", "bilstm")[2], expected, rtol=1e-4)


def test_bfloat16_makes_nearly_the_update_of_float32(encoder):
    """With SGD, since Adam would turn the rounding of a gradient near zero into a whole step."""

    def update(strategy, precision):
        before, after, losses = after_an_epoch(strategy, encoder, optimizer="sgd", precision=precision)
        return np.concatenate([(new - old).ravel() for new, old in zip(after, before, strict=True)]), losses

    exact, exact_losses = update("single", "float32")
    for strategy in ("single", "mirrored", "xla"):
        rough, losses = update(strategy, "bfloat16")
        np.testing.assert_allclose(losses, exact_losses, rtol=0.01)
        # The lower bound shows that bfloat16 was used: in float32, the strategies are 2e-7 apart.
        assert 1e-5 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 0.01, strategy


def test_each_device_and_step_has_a_dropout_seed_of_its_own(monkeypatch):
    seeds, real = [], objectives.Supervised.loss

    def loss(objective, features, targets, seed):
        noted = tf.numpy_function(lambda seed: seeds.append(tuple(seed)) or seed, [seed], tf.int64)
        return real(objective, features, targets, tf.ensure_shape(noted, [2]))

    monkeypatch.setattr(objectives.Supervised, "loss", loss)
    after_an_epoch("mirrored", "bilstm", dropout=0.5)
    assert len(seeds) == len(set(seeds)) == 6


def assert_same_model(first, second):
    first, second = model_folder.read_model(first), model_folder.read_model(second)
    assert first.manifest["training"]["best_epoch"] == second.manifest["training"]["best_epoch"]
    for name, weight in first.weights.items():
        np.testing.assert_allclose(second.weights[name], weight, atol=1e-5, rtol=0, err_msg=name)


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    path = tmp_path_factory.mktemp("single")
    tfner.train(travel(33), dev=travel(9, seed=1), model_dir=path, **UNEVEN)
    return path


def test_a_whole_run_on_two_devices(tmp_path, on_one_device):
    tfner.train(travel(33), dev=travel(9, seed=1), model_dir=tmp_path, strategy="mirrored", **UNEVEN)
    assert_same_model(on_one_device, tmp_path)


def test_two_workers_resume_after_a_kill_and_only_the_chief_writes(tmp_path, on_one_device):
    write(tmp_path / "train.jsonl", travel(33))
    write(tmp_path / "dev.jsonl", travel(9, seed=1))
    arguments = ["train", "--train=train.jsonl", "--dev=dev.jsonl", *as_flags(UNEVEN)]

    def start(*extra):
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            jobs = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
        return [
            subprocess.Popen(
                [*TFNER, *arguments, "--strategy=multi_worker", f"--model_dir=worker{index}", *extra[:index]],
                cwd=tmp_path,
                env=os.environ | {"TF_CONFIG": json.dumps({"cluster": jobs, "task": task})},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            for index, task in enumerate({"type": "worker", "index": index} for index in range(2))
        ]

    def finish(workers):
        try:
            return [(worker.communicate(timeout=200)[1], worker.returncode) for worker in workers]
        finally:
            for worker in workers:
                worker.kill()

    (first, first_status), (second, second_status) = finish(start("--seed=1"))
    assert first_status != 0 != second_status
    assert "a worker's run differs" in first and "differs from the chief in --seed" in second

    chief, worker = start()
    next(line for line in worker.stderr if line.startswith("epoch 3/"))
    worker.kill()
    (message, status), _ = finish([chief, worker])
    assert (status != 0, "again on all of them to resume" in message, "Traceback" in message) == (True, True, False)

    for message, status in finish(start()):
        assert (status, "Resuming after epoch" in message, "epoch 1/" in message) == (0, True, False), message
    assert not (tmp_path / "worker1").exists()
    assert_same_model(on_one_device, tmp_path / "worker0")


@pytest.mark.parametrize(
    "config", ["", "{", '{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}']
)
def test_a_bad_cluster_is_refused(tmp_path, monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(UserError, match="TF_CONFIG is"):
        tfner.train(travel(5), model_dir=tmp_path / "model", encoder="bilstm", strategy="multi_worker")


@pytest.mark.parametrize(
    ("index", "message"), [(0, "127.0.0.1:1 has not joined"), (1, "the chief, .* has not started")]
)
def test_a_machine_does_not_wait_for_ever(tmp_path, monkeypatch, index, message):
    with socket.create_server(("127.0.0.1", 0)) as server:
        jobs = {"worker": [f"127.0.0.1:{server.getsockname()[1]}", "127.0.0.1:1"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": jobs, "task": {"type": "worker", "index": index}}))
    monkeypatch.setattr(cluster, "_JOIN_SECONDS", 0.3)
    with pytest.raises(UserError, match=message):
        tfner.train(travel(5), model_dir=tmp_path / "model", encoder="bilstm", strategy="multi_worker")
    assert snapshot(tmp_path) == {}


def test_a_missing_tpu_is_said_and_leaves_nothing(tmp_path):
    with pytest.raises(UserError, match="finds no TPU"):
        tfner.train(travel(5), model_dir=tmp_path / "model", encoder="bilstm", strategy="tpu")
    assert snapshot(tmp_path) == {}
