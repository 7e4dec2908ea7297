"""What starting TensorFlow does about GPUs. NVIDIA's driver and TensorFlow's list of devices are mocked."""

import ctypes
import os
from types import SimpleNamespace

import pytest
import tensorflow as tf

import tfner
from tfner.core import process

GROWTH = "TF_FORCE_GPU_ALLOW_GROWTH"
NO_DEVICE = 100  # The driver's status when there is no GPU, or CUDA_VISIBLE_DEVICES hides all of them.


@pytest.fixture
def machine(monkeypatch):
    """Describes the GPUs that the next start of TensorFlow finds. A `status` of None means that there is no driver."""
    real = ctypes.CDLL

    def count(pointer):
        pointer.contents.value = 1
        return 0

    def describe(*, status=0, usable=False, has_cuda=True, growth=None, limits=None):
        def load(name):
            if name != "libcuda.so.1":
                return real(name)
            if status is None:
                raise OSError(name)
            return SimpleNamespace(cuInit=lambda _: status, cuDeviceGetCount=count)

        monkeypatch.setattr(ctypes, "CDLL", load)
        monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: ["GPU:0"] * usable)
        monkeypatch.setattr(tf.config, "get_logical_device_configuration", lambda _: limits)
        monkeypatch.setattr(tf.config.experimental, "get_memory_growth", lambda _: growth)
        monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: has_cuda)
        process._warn_of_unusable_gpu.cache_clear()

    monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if name != GROWTH})
    return describe


@pytest.mark.parametrize(("has_cuda", "remedy"), [(True, "pip install '.[gpu]'"), (False, "no CUDA support")])
def test_a_gpu_that_tensorflow_cannot_use_is_said_once(model_dir, machine, capsys, has_cuda, remedy):
    machine(has_cuda=has_cuda)
    capsys.readouterr()
    tfner.load(model_dir)
    process.start_tensorflow()
    (warning,) = capsys.readouterr().err.splitlines()
    assert "GPU that TensorFlow cannot use" in warning and remedy in warning


@pytest.mark.parametrize("gpu", [{"status": None}, {"status": NO_DEVICE}, {"usable": True}])
def test_nothing_is_said_of_a_gpu_that_is_absent_hidden_or_usable(machine, capsys, gpu):
    machine(**gpu)
    process.start_tensorflow()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("variables", "chosen", "expected"),
    [({}, {}, "true"), ({GROWTH: "false"}, {}, "false"), ({}, {"growth": False}, None), ({}, {"limits": [1024]}, None)],
)
def test_memory_grows_unless_the_user_has_chosen(machine, variables, chosen, expected):
    machine(usable=True, **chosen)
    os.environ.update(variables)
    process.start_tensorflow()
    assert os.environ.get(GROWTH) == expected


@pytest.mark.parametrize(("flags", "expected"), [(["avx", "avx2"], "1"), (["avx"], None)])
def test_onednn_is_turned_on_only_with_avx2(monkeypatch, flags, expected):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(process, "cpu_flags", lambda: flags)
    monkeypatch.setattr(process, "sys", SimpleNamespace(modules={}))  # As before TensorFlow is imported.
    process.start_tensorflow()
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == expected
