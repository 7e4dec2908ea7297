"""This process's place among the machines of a run, from TF_CONFIG. Nothing here imports TensorFlow."""

import json
import os

from tfner.messages import UserError, shown

_EXAMPLE = '{"cluster": {"worker": ["HOST1:PORT", "HOST2:PORT"]}, "task": {"type": "worker", "index": 0}}'


def is_chief(strategy: str) -> bool:
    """The chief is the task of that name, or else the first worker. It alone writes."""
    if strategy != "multi_worker":
        return True
    text = os.environ.get("TF_CONFIG")
    try:
        config = json.loads(text or "")
        cluster, kind, index = config["cluster"], config["task"]["type"], int(config["task"]["index"])
        jobs_fit = all(job in ("chief", "worker") and isinstance(tasks, list) for job, tasks in cluster.items())
        if not (jobs_fit and len(cluster.get("chief", "1")) == 1 and 0 <= index < len(cluster[kind])):
            raise ValueError
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UserError(
            f"--strategy is 'multi_worker', but TF_CONFIG is {shown(text) if text else 'not set'}. "
            f"List the workers and this one's index in it, as in {_EXAMPLE}."
        ) from None
    return (kind, index) == ("chief" if "chief" in cluster else "worker", 0)
