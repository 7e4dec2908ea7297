"""Reports a run's progress: a line for each epoch, a bar on a terminal, and TensorBoard events."""

import contextlib
import datetime
import math
import time
from pathlib import Path

import rich.console
import rich.progress
import tensorflow as tf

from tfner.core.messages import log
from tfner.runs.stage import Epoch

_MAX_LINES = 40  # A run of more epochs prints only some of them.


class Progress(contextlib.ExitStack):
    """A context manager for a run of `epochs`, of which `done` are finished. `noun` is the word for an epoch."""

    def __init__(self, events: Path | None, done: int, epochs: int, noun: str) -> None:
        super().__init__()
        console = rich.console.Console(stderr=True)
        is_interactive = console.is_terminal or console.is_jupyter
        bar = rich.progress.Progress(console=console, transient=True, redirect_stdout=False, disable=not is_interactive)
        writer = tf.summary.create_file_writer(str(events.absolute())) if events else tf.summary.create_noop_writer()
        self._writer = self.enter_context(contextlib.closing(writer))
        self._bar = self.enter_context(bar)
        self._task = bar.add_task("Training", total=epochs, completed=done)
        self._done_before = done
        self._epochs = epochs
        self._noun = noun
        self._started = time.monotonic()

    def step(self, progress: float) -> None:
        self._bar.update(self._task, completed=progress * self._epochs)

    def epoch(self, result: Epoch, *, is_best: bool) -> None:
        """Reports an epoch's loss per word and, if there is a dev set, its F1."""
        epoch = result["epoch"]
        with self._writer.as_default(step=epoch):
            for name, value in result.items():
                if name != "epoch":
                    tf.summary.scalar(name, value)
        self._writer.flush()
        if epoch % math.ceil(self._epochs / _MAX_LINES) and epoch < self._epochs:
            return
        seconds = (time.monotonic() - self._started) / (epoch - self._done_before) * (self._epochs - epoch)
        dev = f"  dev F1 {100 * result['dev_f1']:6.2f}{' *' if is_best else '  '}" if "dev_f1" in result else ""
        left = datetime.timedelta(seconds=round(seconds))
        width = len(str(self._epochs))
        log.info(f"{self._noun} {epoch:{width}}/{self._epochs}  loss {result['loss']:.4f}{dev}  {left} left")
