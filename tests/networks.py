"""Untrained networks and their inputs, for tests of the parts below a recipe."""

from collections import Counter

import tensorflow as tf

from tfner.core.model_folder import write_model
from tfner.models.network import Network
from tfner.models.options import ModelOptions
from tfner.recipes.base import fill_in
from tfner.recipes.plan import TRAIN


def settings_for(**given):
    """Every setting of `train`. Those not given have their group's default, except that no word changes its case."""
    return fill_in({"case_rate": 0.0, **given}, TRAIN.groups)


def new_encoder(settings, word_counts=None):
    kind, word_counts = ModelOptions.pick(settings).encoder_kind, word_counts or Counter()
    return kind.load_class().create(kind.open_source(settings, word_counts), settings, word_counts)


def new_network(settings, examples):
    return Network(ModelOptions.pick(settings), examples.types, new_encoder(settings, examples.word_counts()))


def merging_encoder(source, folder):
    """Saves an encoder's folder in which the subwords merge after the first layer."""
    settings = settings_for(encoder=str(source))
    files = Network(ModelOptions.pick(settings), ["X"], new_encoder(settings)).to_files({}, only_encoder=True)
    files.manifest["transformer"]["merge_after"] = 1
    write_model(files._replace(manifest=files.manifest | {"pretraining": {}}), folder)
    return str(folder)


def end_to_end(rows):
    """The words of the rows and their lengths, as a featurizer takes them."""
    return tf.constant([word for row in rows for word in row], tf.string), tf.constant([len(row) for row in rows])
