"""Checks the CRF's loss, gradients, paths and scores against the real tensorflow-addons.

    python -m tools.checks.addons_parity

The exit status is 1 if they differ.
"""

import itertools
import sys

import numpy as np
import tensorflow as tf

from tfner import chain
from tools.common.command_line import new_parser, run_tool
from tools.peers.launch import start_worker

_NAMES = ("log-likelihood", "logit gradient", "transition gradient", "path", "path score")
_CASES = list(itertools.product((1, 4, 18), (1, 2, 32), (1.0, 30.0), (False, True)))
_TOLERANCE = 1e-3  # Relative to the largest value. With large logits, addons loses about this much to float32.


def main(arguments: list[str]) -> None:
    new_parser(__doc__).parse_args(arguments)
    random = np.random.default_rng(0)
    worst = dict.fromkeys(_NAMES, 0.0)
    with start_worker("addons") as ask:
        for types, max_length, scale, masked in _CASES:
            tags = chain.TagSet([str(index) for index in range(types)])
            lengths = random.integers(1, max_length + 1, 8, np.int32)
            logits = tf.constant(random.normal(0, scale, (8, max_length, len(tags))), tf.float32)
            transitions = tf.constant(random.normal(0, 1, (len(tags),) * 2), tf.float32)
            gold = chain.constrained_decode(random.normal(size=logits.shape), lengths, tags).numpy()
            mask = tags if masked else None
            with tf.GradientTape() as tape:
                tape.watch([logits, transitions])
                log_likelihood, _ = chain.crf_log_likelihood(logits, gold, lengths, transitions, tags=mask)
            gradients = tape.gradient(log_likelihood, [logits, transitions])
            ours = [log_likelihood, *gradients, *chain.crf_decode(logits, transitions, lengths, tags=mask)]

            their_logits = logits.numpy()
            their_transitions = transitions.numpy()
            if masked:  # Addons has no mask, so it gets one as penalties.
                their_transitions[~tags.allowed_transitions] = -1e4
                their_logits[:, 0, ~tags.allowed_first] = -1e4
                for row, length in enumerate(lengths):
                    their_logits[row, length - 1, ~tags.allowed_last] = -1e4
            theirs = ask("results", *(array.tolist() for array in (their_logits, gold, lengths, their_transitions)))
            for name, mine, other in zip(_NAMES, ours, map(np.array, theirs), strict=True):
                difference = np.abs(mine.numpy() - other).max() / (1 if name == "path" else max(1, np.abs(other).max()))
                worst[name] = float(np.maximum(worst[name], difference))  # Unlike `max`, this keeps a NaN.
    print(f"Largest relative difference from tensorflow-addons over {len(_CASES)} batches:")
    for name, difference in worst.items():
        print(f"  {name:20} {difference:.1e}")
    sys.exit(not all(difference <= _TOLERANCE for difference in worst.values()))


if __name__ == "__main__":
    run_tool(main)
