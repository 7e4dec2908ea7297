"""Other processes, killed processes, and streams or disks that fail."""

import errno
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

import tfner
from tests.helpers import TFNER, snapshot, travel, write
from tfner.core.outputs import atomic_write
from tfner.core.scratch import scratch_folder

TEXTS = [record.text for record in travel(20, seed=1)]
POOLS = """
import multiprocessing, sys, tfner

def load_and_tag(_):
    return tfner.load(sys.argv[1]).tag(texts)

def tag_inherited(_):
    return tagger.tag(texts)

if __name__ == "__main__":
    tagger, texts = tfner.load(sys.argv[1]), ["7 : Mira visits Oslo ."]
    expected = tagger.tag(texts)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply_async(tagger.tag, [texts]).get(100) == expected != [[]])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for function in (tagger.tag, tag_inherited, load_and_tag):
            try:
                pool.apply_async(function, [texts]).get(20)
            except tfner.UserError as error:
                print("spawn" in str(error))
"""


@pytest.mark.parametrize("folder", ["model_dir", "transformer_dir"])
def test_a_pickled_tagger_is_the_same_model(request, folder):
    tagger = tfner.load(request.getfixturevalue(folder))
    tagger.temperature = 2.5
    copy = pickle.loads(pickle.dumps(tagger))
    assert (copy.tag(TEXTS), copy.training) == (tagger.tag(TEXTS), tagger.training)


def test_a_client_can_be_pickled():
    client = tfner.Client("http://127.0.0.1:1/v1/models/tfner", timeout=3)
    assert vars(pickle.loads(pickle.dumps(client))) == vars(client)


def test_spawned_workers_tag_and_forked_ones_fail_at_once(model_dir, tmp_path):
    (tmp_path / "pools.py").write_text(POOLS)
    assert (
        subprocess.check_output([sys.executable, tmp_path / "pools.py", model_dir], text=True).split() == ["True"] * 4
    )


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_no_copy_of_the_texts_outlasts_the_next_run(tmp_path, number):
    (tmp_path / "temporary").mkdir()
    arguments = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path / "temporary")}, "stderr": subprocess.DEVNULL}
    command = [*TFNER, "convert", "--input=/dev/stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **arguments) as process:
        while not any(tmp_path.glob("temporary/.tfner-*/*")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        process.wait()
    assert bool(snapshot(tmp_path / "temporary")) == (number == signal.SIGKILL)
    subprocess.run(command, input=b"[Mira](PER) left", check=True, **arguments)
    assert snapshot(tmp_path / "temporary") == {}


def test_writing_clears_dead_runs_and_spares_live_ones_and_other_files(tmp_path):
    dead = tmp_path / f".tfner-{'a' * 32}"
    dead.mkdir()
    for file in (dead / "saved_model.pb", tmp_path / f".tfner-{'b' * 32}.tmp", tmp_path / ".tfner-notes"):
        file.write_text("x")
    with scratch_folder(tmp_path) as live, atomic_write(tmp_path / "out"):
        assert live.is_dir()
    assert sorted(path.name for path in tmp_path.iterdir()) == [".tfner-notes", "out"]


@pytest.mark.parametrize(
    ("rest", "status", "message"),
    [
        ("--output=/dev/full", 1, "tfner: /dev/full: No space left on device.\n"),
        ("> /dev/full", 1, "tfner: standard output: No space left on device.\n"),
        (">&-", 1, "tfner: standard output: it is closed.\n"),
        ("--output=out.jsonl <&- >&- 2>&-", 0, ""),
    ],
)
def test_a_stream_that_fails_gets_one_line(tmp_path, rest, status, message):
    write(tmp_path / "in.jsonl", travel(5))
    command = ["sh", "-c", f'"$@" convert --input=in.jsonl {rest}', "sh", *TFNER]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (status, message)


def test_a_write_that_fails_names_its_file_and_leaves_nothing(tagger, model_dir, tmp_path):
    """A limit on the size of files stands in for a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_lines(path):
        with atomic_write(path) as file:
            file.write("line\n" * 10_000)

    for save in (write_lines, tagger.save, lambda path: tfner.export(model_dir, export_dir=path)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            with pytest.raises(OSError) as error:
                save(tmp_path / "out")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (error.value.errno, error.value.filename) == (errno.EFBIG, str(tmp_path / "out"))
        assert not any(snapshot(tmp_path).values())
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
