"""A run says where it trains, or why it cannot."""

from types import SimpleNamespace

import pytest
import tensorflow as tf

from tfner import UserError
from tfner.runs import devices


def said_on_opening(strategy, capsys):
    with devices.open_devices(strategy):
        return capsys.readouterr().err.splitlines()


@pytest.mark.parametrize(("strategy", "more"), [("single", ""), ("xla", " Strategy xla: 1 device in all.")])
def test_one_device_is_named(capsys, strategy, more):
    assert said_on_opening(strategy, capsys) == [f"Running on CPU:0.{more}"]


def test_mirrored_warns_that_it_has_only_the_cpu(capsys):
    named, warning = said_on_opening("mirrored", capsys)
    assert named == "Running on CPU:0, CPU:1. Strategy mirrored: 2 devices in all."
    assert "TensorFlow has no GPU" in warning


def test_gpus_are_named_with_their_model(monkeypatch, capsys):
    paths = [f"/job:localhost/replica:0/task:0/device:GPU:{index}" for index in range(2)]
    strategy = SimpleNamespace(num_replicas_in_sync=2, extended=SimpleNamespace(worker_devices=paths))
    monkeypatch.setattr(devices, "_strategy", lambda _: strategy)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: paths)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: {"device_name": "NVIDIA L4"})
    expected = "Running on GPU:0, GPU:1 (NVIDIA L4). Strategy mirrored: 2 devices in all."
    assert said_on_opening("mirrored", capsys) == [expected]


@pytest.mark.parametrize(
    ("strategy", "is_tpu_build", "remedy"),
    [("tpu", False, "install tensorflow-tpu"), ("tpu", True, "Run on a TPU VM"), ("xla", True, 'Use `strategy="tpu"`')],
)
def test_a_refusal_fits_the_build_of_tensorflow(monkeypatch, strategy, is_tpu_build, remedy):
    monkeypatch.setattr(devices, "is_tpu_build", lambda: is_tpu_build)
    with pytest.raises(UserError, match=remedy):
        devices._strategy.__wrapped__(strategy)  # The cache may hold a strategy from another test.
