"""Downloads a model from the Hugging Face hub, or finds it in the hub's cache."""

from pathlib import Path
from typing import Any

from tfner.core.messages import UserError, first_line, only_errors, quoted

_ADVICE = {  # By the flag that names the model: what to give it, and what else to say if the network fails.
    "--encoder": (
        "Give default, small, multilingual, bilstm, a name such as FacebookAI/roberta-base, or a folder.",
        " bilstm needs no download.",
    ),
    "--source": ("Give a name such as dslim/bert-base-NER, or a folder.", ""),
}


def download(name: str, patterns: list[str], revision: str | None = None, flag: str = "--encoder") -> Path:
    """Fetches the model's files that match `patterns`. Returns their cache folder, whose name is the revision."""
    import tqdm.auto
    from huggingface_hub import errors, snapshot_download

    class Bar(tqdm.auto.tqdm):
        """A progress bar that shows only on a terminal, and only once a download has taken a second."""

        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords | {"disable": None, "delay": 1})

    advice, if_offline = _ADVICE[flag]
    try:
        with only_errors("huggingface_hub"):
            return Path(snapshot_download(name, allow_patterns=patterns, revision=revision, tqdm_class=Bar))
    except errors.HFValidationError:
        raise UserError(f"{flag}: {quoted(name)} is not a folder, nor the name of a hub model. {advice}") from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{flag}: {quoted(name)} has no revision {quoted(revision)} on the hub.") from None
    except errors.GatedRepoError:
        raise UserError(f"{flag}: {quoted(name)} is gated. Ask for access on the hub, and set HF_TOKEN.") from None
    except Exception as error:  # The hub's client also lets the errors of its transports through.
        responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
        if any(response is not None and response.status_code in (401, 403, 404) for response in responses):
            raise UserError(
                f"{flag}: {quoted(name)} is not a folder, and the hub offers no such model"
                f"{f' at revision {quoted(revision)}' if revision else ''}. {advice} A private model needs HF_TOKEN."
            ) from None
        cause = first_line(error.__cause__ or error)
        raise UserError(
            f"{flag}: {quoted(name)} is not fully cached, and could not be downloaded ({cause}). Check the "
            f"network and run the command again, or name a folder that holds the model.{if_offline}"
        ) from None
