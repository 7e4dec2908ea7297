import random
import re
import subprocess
import sys
from pathlib import Path

from tfner import Entity, Record
from tfner.formats.offsets.jsonl import to_json

ROOT = Path(__file__).parents[1]
TFNER = [sys.executable, "-m", "tfner"]
TINY = {"word_size": 16, "char_size": 8, "char_filters": 16, "lstm_size": 32, "epochs": 8, "batch_size": 16}
TINY |= {"encoder": "bilstm", "learning_rate": 0.02, "dropout": 0.1, "output_dropout": 0.1}
FEW_SHAPES = {"join_rate": 0}  # XLA compiles the loss of a CRF for each shape of a batch.
NO_DROPOUT = {"dropout": 0, "output_dropout": 0, "word_dropout": 0}

_PEOPLE = ["Mira", "Tomas", "Mira Holt", "Ana Lima", "Jonas van Berg", "Zoë"]
_PLACES = ["Oslo", "Lyon", "Port Velm", "New York", "Kyoto"]
_FRAMES = [
    "{p} visits {c} .",
    "we met {p} today .",
    "the train to {c} is late .",
    "nothing happened .",
    "{c} pleased {p} .",
]


def marked(text):
    """A record from `[Mira](PER) left`."""
    plain, entities = "", []
    for before, words, label in re.findall(r"([^[]*)(?:\[(.*?)\]\((.*?)\))?", text, re.DOTALL):
        plain += before
        if label:
            entities.append(Entity(len(plain), len(plain) + len(words), words, label))
        plain += words
    return Record(plain, tuple(entities))


def travel(count, seed=0):
    """Sentences that a tiny model learns in seconds. A number makes each one distinct."""
    pick = random.Random(seed).choice
    return [
        marked(
            f"{pick(range(1000))} : " + pick(_FRAMES).format(p=f"[{pick(_PEOPLE)}](PER)", c=f"[{pick(_PLACES)}](LOC)")
        )
        for _ in range(count)
    ]


def found(records):
    return [[(entity.text, entity.label) for entity in record.entities] for record in records]


def write(path, records):
    path.write_text("".join(to_json(record) + "\n" for record in records), encoding="utf-8")
    return path


def as_flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def snapshot(folder):
    """Everything under a folder, to show that nothing changed."""
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def loads_tensorflow(program, *arguments):
    """Runs a program in a new process, and says whether it imported TensorFlow."""
    program += "\nimport sys; print('tensorflow' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=ROOT, text=True)
    return output.splitlines()[-1] != "False"


def use_two_devices():
    """For --strategy=mirrored. It must come before TensorFlow runs anything."""
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
