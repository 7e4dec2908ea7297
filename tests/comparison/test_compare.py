import json
import pickle
import shutil
import signal
import subprocess
import time
import xml.etree.ElementTree
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import tfner
from tests.helpers import ROOT, TFNER, TINY, as_flags, snapshot, travel, write
from tfner.comparison import compare, worker
from tfner.comparison import runs as comparison_runs
from tfner.comparison.plot import write_plot
from tfner.comparison.runs import RunResult
from tfner.comparison.summary import summarise
from tfner.runs import fingerprint


@pytest.fixture
def executed(monkeypatch):
    """The runs so far. They are done in this process, which spares each the start of TensorFlow."""
    runs = []

    def execute(run, runs_dir, *, keep_model):
        runs.append(run)
        worker.work(pickle.loads(pickle.dumps(run)), runs_dir, keep_model)

    monkeypatch.setattr(compare, "execute", execute)
    return runs


@pytest.fixture
def planned(monkeypatch):
    """The runs that a comparison asks for. None is trained."""
    runs = []
    result = RunResult(f1=0.5, failed=False, seconds=1.0, best_epoch=None, history=[])
    monkeypatch.setattr(worker, "_measure", lambda run, *_: runs.append(run) or result)
    monkeypatch.setattr(compare, "execute", lambda run, runs_dir, keep_model: worker.work(run, runs_dir, keep_model))
    return runs


@pytest.fixture
def files(tmp_path):
    write(tmp_path / "train.jsonl", travel(150))
    write(tmp_path / "dev.jsonl", travel(30, seed=1))
    return ["compare", "--train=train.jsonl", "--dev=dev.jsonl", "--runs_dir=runs"]


def result(f1, **others):
    return {"set": 0, "f1": f1, "failed": False, "seconds": None, "best_epoch": None, "history": []} | others


def test_the_statistics_equal_welchs_formula():
    first, second = np.array([0.80, 0.83, 0.79, 0.85]), np.array([0.90, 0.70, 0.99])
    summary = summarise({"a": list(map(result, first)), "b": list(map(result, second))})
    spread = {"count": 4, "mean": first.mean(), "std": first.std(ddof=1), "min": 0.79, "max": 0.85}
    assert summary["configurations"][0]["f1"] == pytest.approx(spread)
    a, b = first.var(ddof=1) / 4, second.var(ddof=1) / 3
    t, freedom = (second.mean() - first.mean()) / np.sqrt(a + b), (a + b) ** 2 / (a**2 / 3 + b**2 / 2)
    assert summary["pairs"][0]["f1"] == pytest.approx({"t": t, "p": 2 * scipy.stats.t.sf(abs(t), freedom)})


def test_each_of_several_sets_counts_once():
    runs = [result(f1, set=index) for index, f1s in enumerate([[0.1, 0.3], [0.6, 0.6]]) for f1 in f1s]
    spread = {"count": 2, "mean": 0.4, "std": np.std([0.2, 0.6], ddof=1), "min": 0.2, "max": 0.6}
    assert summarise({"a": runs})["configurations"][0]["f1"] == pytest.approx(spread)


def test_a_probe_is_not_repeated_for_its_seed(tmp_path, planned, encoder):
    recipes = {name: {"recipe": name} for name in ("probe", "finetune")}
    tfner.compare(recipes, train=travel(20), dev=travel(9, seed=1), runs_dir=tmp_path, encoder=encoder, seeds=3)
    assert [run.fingerprint.values["recipe"] for run in planned] == ["probe", "finetune", "finetune", "finetune"]


@pytest.mark.parametrize("scores", [([0.5], [0.6, 0.7]), ([1.0, 1.0], [1.0, 1.0]), ([0.0, 0.0], [1.0, 1.0])])
def test_too_little_spread_gives_no_test_and_no_nan(scores):
    summary = summarise({name: list(map(result, f1s)) for name, f1s in zip("ab", scores, strict=True)})
    assert json.loads(json.dumps(summary, allow_nan=False))["pairs"][0]["f1"] is None


def test_a_run_is_what_train_gives_and_a_collapse_counts_as_zero(tmp_path, executed):
    data = {"dev": travel(30, seed=1), "test": travel(30, seed=2)}
    configurations = {"sound": {}, "broken": {"learning_rate": 1e30, "clip_norm": 0}}
    found = tfner.compare(configurations, train=travel(150), runs_dir=tmp_path / "runs", seeds=2, **data, **TINY)
    alone = tfner.train(travel(150), model_dir=tmp_path / "alone", seed=1, **data, **TINY).training
    sound, broken = found["configurations"]
    assert found["scored_on"] == "test" and sound["runs"][0]["history"] != alone["history"]
    assert (sound["runs"][1]["f1"], sound["runs"][1]["history"]) == (alone["test"]["f1"], alone["history"])
    first_best = max(alone["history"], key=lambda epoch: epoch["dev_f1"])["epoch"]
    assert sound["runs"][1]["best_epoch"] == first_best and sound["seconds"]["min"] > 0
    assert (broken["failed"], broken["f1"]["count"], broken["f1"]["max"]) == (2, 2, 0)
    assert {path.suffix for path in (tmp_path / "runs").iterdir()} == {".json"}


def test_adapt_runs_once_for_each_different_support_set(tmp_path, executed, encoder):
    configurations = {"drawn": {"shots": 5}, "all": {}}
    settings = {"command": "adapt", "encoder": encoder, "seeds": 2, "keep_models": True}
    found = tfner.compare(configurations, train=travel(60), dev=travel(20, seed=1), runs_dir=tmp_path, **settings)
    assert [len(run.data["train"]) for run in executed] == [10, 60, 10]
    (run,) = found["configurations"][1]["runs"]
    (tmp_path / f"{run['name']}.json").unlink()
    settings["keep_models"] = False  # The model was kept before, so it stays.
    tfner.compare({"all": {}}, train=travel(60), dev=travel(20, seed=1), runs_dir=tmp_path, **settings)
    assert run["f1"] == tfner.load(tmp_path / run["name"]).evaluate(travel(20, seed=1)).f1 > 0


def test_all_runs_leave_out_the_texts_that_any_training_set_has(tmp_path, planned):
    sets, new = [travel(20), travel(20, seed=2)], travel(9, seed=1)
    tfner.compare({"a": {}}, train=sets, dev=new + sets[1][:4], runs_dir=tmp_path, encoder="bilstm")
    assert [run.data["dev"] for run in planned] == [new, new]


def test_only_new_runs_are_done(command, files, planned, tmp_path):
    def new_runs(*arguments):
        planned.clear()
        status, _, error = command(*files, "--encoder=bilstm", *arguments)
        assert status == 0, error
        return [(run.fingerprint.values["decoder"], run.fingerprint.values["seed"]) for run in planned]

    assert new_runs("--seeds=2") == [("constrained", 0), ("constrained", 1)]
    assert new_runs("--seeds=2", "--scheme=iobes", "--epochs=15") != []  # The default is 15 only for larger data.
    assert new_runs("--seeds=2", "--scheme=iobes", "--vary=decoder=crf,constrained") == [("crf", 0), ("crf", 1)]
    assert new_runs("--seeds=3", "--train=./train.jsonl") == [("constrained", 2)]
    write(tmp_path / "dev.jsonl", travel(30, seed=5))
    assert len(new_runs("--seeds=1")) == 1
    for number in "12":
        (tmp_path / "vectors.txt").write_text(f"oslo 0.{number} 0.5\n")
        assert len(new_runs("--seeds=1", "--vectors=vectors.txt")) == 1


def test_results_of_an_earlier_release_are_kept_and_stand_in_for_no_run(tmp_path, planned, capsys):
    stored = ROOT / "tests/stored"
    runs_dir = shutil.copytree(stored / "runs-v1", tmp_path / "runs")
    configurations = {  # Those that gave three of the stored results, with this data.
        "bilstm": TINY | {"epochs": 2, "keep_words": "all"},
        "probe": {"encoder": stored / "encoder-v1"},
        "episodes": {"encoder": stored / "encoder-v1", "head": "prototype", "epochs": 1, "batch_words": 1000},
    }
    found = tfner.compare(configurations, train=travel(20), dev=travel(9, seed=1), runs_dir=runs_dir, seeds=1)
    assert [row["f1"]["mean"] for row in found["configurations"]] == [0.5] * 3
    assert "4 results from another version" in capsys.readouterr().err
    assert snapshot(stored / "runs-v1").items() < snapshot(runs_dir).items()


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A file that counts as tfner's only module. Each checksum reads it again, as a new process would."""
    assert Path(tfner.__file__).parent == fingerprint._PACKAGE
    path = tmp_path / "package/training/loop.py"
    path.parent.mkdir(parents=True)
    path.write_text("RATE = 0.1")
    monkeypatch.setattr(fingerprint, "_PACKAGE", tmp_path / "package")
    for user in (fingerprint, comparison_runs):
        monkeypatch.setattr(user, "code_checksum", comparison_runs.code_checksum.__wrapped__)
    return path


def test_a_result_is_reused_only_by_the_same_code_and_libraries(command, files, planned, module, monkeypatch):
    def runs_so_far():
        assert command(*files, "--encoder=bilstm", "--seeds=1")[0] == 0
        return len(planned)

    assert [runs_so_far(), runs_so_far()] == [1, 1]
    module.write_text("RATE = 0.2")
    assert runs_so_far() == 2
    module.write_text("RATE = 0.1")
    assert runs_so_far() == 2
    upgraded = comparison_runs.library_versions() | {"keras": "3.99"}
    monkeypatch.setattr(comparison_runs, "library_versions", lambda: upgraded)
    assert runs_so_far() == 3


def test_an_upgrade_during_a_comparison_stops_it(command, files, planned, module, monkeypatch):
    execute = compare.execute

    def execute_and_upgrade(*arguments, **keywords):
        execute(*arguments, **keywords)
        module.write_text("RATE = 0.2")

    monkeypatch.setattr(compare, "execute", execute_and_upgrade)
    status, _, error = command(*files, "--encoder=bilstm", "--seeds=2")
    assert (status, len(planned)) == (1, 1) and "has changed since this comparison began" in error


def test_the_command_line_wins_over_a_file_and_vary_over_both(command, files, planned):
    Path("a.flags").write_text("--encoder=bilstm\n--lstm_size=10\n--epochs=1\n--decoder=greedy\n")
    Path("b.flags").write_text("--flagfile=a.flags\n--lstm_size=20\n")
    write(Path("other.jsonl"), travel(30, seed=2))
    varied = ["--vary=decoder=crf", "--vary=dropout=0,0.1", "--dropout=0.3"]
    status, table, _ = command(
        *files, "--train=train.jsonl,other.jsonl", "--configs=a.flags,b.flags", "--epochs=2", *varied
    )
    keys = ("lstm_size", "epochs", "decoder", "dropout", "seed")
    expected = [(size, 2, "crf", rate, 0) for size in (10, 20) for rate in (0, 0.1)]
    assert status == 0 and [tuple(run.fingerprint.values[key] for key in keys) for run in planned] == 2 * expected
    assert "b decoder=crf dropout=0.1" in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--vary=decoder", "write a flag and its values"),
        ("--vary=decoder=crf,best", "configuration 'decoder=best': --decoder is 'best'"),
        ("--vary=epochs=1,many", "epochs"),
        ("--vary=seed=1,2", "a configuration has no flag --seed"),
        ("--vary=scheme=auto,iobes", "have the same settings and data"),
        ("--configs=missing.flags", "--configs: missing.flags"),
        ("--vectors=missing.txt", "--vectors: cannot read missing.txt"),
        ("--vectors=damaged.txt", "damaged.txt:2"),
        ("--strategy=multi_worker", "one machine"),
        ("--seeds=100000", "the limit is 10,000"),
        ("--plot=curves.gif", ".png, .svg or .pdf"),
        ("--plot=old.png", "old.png exists"),
        ("--runs_dir=old.png", "is not a folder"),
    ],
)
def test_mistakes_are_refused_before_any_run(command, files, planned, tmp_path, arguments, message):
    (tmp_path / "old.png").touch()
    (tmp_path / "damaged.txt").write_text("oslo 0.1 0.5\nlyon 0.1 x\n")
    before = snapshot(tmp_path)
    status, _, error = command(*files, "--encoder=bilstm", *arguments.split())
    assert status == 1 and message in error
    assert not planned and snapshot(tmp_path) == before


def test_scoring_on_training_texts_is_refused(command, files, planned):
    error = command(*files, "--encoder=bilstm", "--seeds=1", "--dev=train.jsonl")[2]
    assert "--dev shares 150 of its 150 texts" in error and not planned


def test_a_damaged_result_is_named(command, files, planned):
    assert command(*files, "--encoder=bilstm", "--seeds=1")[0] == 0
    (path,) = Path("runs").iterdir()
    path.write_text("{}")
    assert f"{path} is damaged" in command(*files, "--encoder=bilstm", "--seeds=1")[2]


def test_a_stopped_comparison_resumes_in_real_processes(command, files, tmp_path):
    arguments = [*files, *as_flags(TINY | {"epochs": 20, "patience": 20}), "--seeds=1", "--json"]
    with subprocess.Popen([*TFNER, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(tmp_path.glob("runs/*/*/*.npz")):
            time.sleep(0.01)
        process.terminate()
        assert process.stderr.read().endswith("tfner: interrupted.\n")
    assert process.returncode == 128 + signal.SIGINT
    status, output, _ = command(*arguments, "--plot=curves.png")
    (run,) = json.loads(output)["configurations"][0]["runs"]
    assert status == 0 and len(run["history"]) == 20 and run["f1"] > 0.9 and run["seconds"] is None
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_workers_mistake_reaches_the_user(command, files):
    Path("names.txt").write_text("[Oslo](LOC)\n[Mira Holt](PER)\n")
    status, _, error = command(*files, "--encoder=bilstm", "--train=names.txt")
    assert status == 1 and "configuration 'default': --train has no word outside an entity" in error
    assert not any(Path("runs").iterdir())


def test_names_stay_text_in_the_plot(tmp_path):
    name, history = r"<b>$\nothing$ --> &", [{"epoch": 1, "loss": 0.5}, {"epoch": 2, "loss": 0.2}]
    summary = summarise({name: [result(0.5, history=history), result(0.0, failed=True)]})
    write_plot({"scored_on": "dev"} | summary, tmp_path / "plot.svg")
    assert not xml.etree.ElementTree.parse(tmp_path / "plot.svg").findall(".//{*}b")
    assert "nothing$" in (tmp_path / "plot.svg").read_text()


def test_configurations_that_differ_in_an_ignored_setting_share_their_runs(command, files, planned):
    grid = ["--vary=head=linear,prototype", "--vary=distance=squared,euclidean", "--encoder=bilstm", "--seeds=1"]
    status, output, error = command(*files, *grid, "--json")
    assert (status, len(planned), len(json.loads(output)["configurations"])) == (0, 3, 4)
    assert "--distance has no effect" in error
