"""Fits the one temperature that makes a model's scores match how often its entities are right."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize

from tfner.corpus.records import Record
from tfner.tagger import Tagger

_FEWEST_ENTITIES = 50  # With fewer, the temperature stays 1.
_BOUNDS = (0.5, 16.0)


def calibrate(tagger: Tagger, dev: Sequence[Record]) -> list[Record]:
    """Sets the temperature that minimises the log loss of the scores of the entities in `dev`, and returns those."""
    tagged_at = tagger.encode(dev)
    right = np.array(
        [
            (entity.start, entity.end, entity.label) in gold
            for record, tagged in zip(dev, tagged_at(1.0), strict=True)
            for gold in [{(entity.start, entity.end, entity.label) for entity in record.entities or ()}]
            for entity in tagged.entities or ()
        ],
        bool,
    )
    # Platt's targets: a dev set with no mistakes is no proof of certainty.
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))

    def log_loss(log_temperature: float) -> float:
        tagged = tagged_at(float(np.exp(log_temperature)))
        scores = np.array([entity.score for record in tagged for entity in record.entities or ()]).clip(1e-6, 1 - 1e-6)
        return -float(np.mean(targets * np.log(scores) + (1 - targets) * np.log1p(-scores)))

    if len(right) >= _FEWEST_ENTITIES:
        best = scipy.optimize.minimize_scalar(
            log_loss, bounds=np.log(_BOUNDS), method="bounded", options={"xatol": 0.03}
        )
        tagger.temperature = round(float(np.exp(best.x)), 2)
    return tagged_at(tagger.temperature)
