"""Fits the one temperature that makes a model's scores match how often its entities are right."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize

from tfner.corpus.records import Record
from tfner.tagger import Tagger

_FEWEST_ENTITIES = 50  # With fewer, the temperature stays 1.
_BOUNDS = (0.5, 4.0)


def calibrate(tagger: Tagger, dev: Sequence[Record]) -> None:
    """Sets the temperature that minimises the log loss of the scores of the entities found in `dev`."""
    right = np.array(
        [
            (entity.start, entity.end, entity.label) in gold
            for record, tagged in zip(dev, tagger.tag_records(dev), strict=True)
            for gold in [{(entity.start, entity.end, entity.label) for entity in record.entities or ()}]
            for entity in tagged.entities or ()
        ]
    )
    if len(right) < _FEWEST_ENTITIES:
        return
    # Platt's targets: a dev set with no mistakes is no proof of certainty.
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))

    def log_loss(temperature: float) -> float:
        tagger.temperature = float(temperature)
        scores = np.array([entity.score for record in tagger.tag_records(dev) for entity in record.entities or ()])
        scores = scores.clip(1e-6, 1 - 1e-6)
        return -float(np.mean(targets * np.log(scores) + (1 - targets) * np.log1p(-scores)))

    best = scipy.optimize.minimize_scalar(log_loss, bounds=_BOUNDS, method="bounded", options={"xatol": 0.05})
    tagger.temperature = round(float(best.x), 2)
