"""The names that `tools.checks.server_version` takes from tfner's inner modules."""

from tfner.serving.sample_texts import texts_to_check
from tfner.serving.verify import SessionTagger, check_equal, check_redacts_alike

__all__ = ["SessionTagger", "check_equal", "check_redacts_alike", "texts_to_check"]
