"""Sends a stage's messages and progress to the run's log and a command's terminal, and stops a terminated run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from corpus_assets.errors import ResumableError
from corpus_assets.runtime.pace import Pace, progress_line
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.terminal_text import printable

# Each line is an event in Dagster's database, so the lines get rarer as an asset takes longer.
_PROGRESS_SECONDS, _LONGEST_PROGRESS_SECONDS, _PROGRESS_SHARE = 5, 60, 0.05
_STATUS_SECONDS = 1
_TERMINATED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)

StepContext = dg.AssetExecutionContext | dg.OpExecutionContext


class RunLog(Observer):
    """An observer that writes to the run's log and forwards everything to the terminal's observer."""

    def __init__(self, context: StepContext, terminal: Observer) -> None:
        self._context, self._log, self._terminal = context, context.log, terminal
        self._started = self._logged = self._checked = time.monotonic()
        self._pace = Pace()

    def progress(self, label: str, done: int, total: int) -> None:
        if time.monotonic() - self._checked > _STATUS_SECONDS:
            self.checkpoint()
        pace = self._pace.advance(label, done, total)
        pause = min(_PROGRESS_SHARE * (self._logged - self._started), _LONGEST_PROGRESS_SECONDS)
        if time.monotonic() - self._logged > max(pause, _PROGRESS_SECONDS):
            self._logged = time.monotonic()
            self._log.info(progress_line(label, done, total, pace))
        with _shown():
            self._terminal.progress(label, done, total)

    def processed(self, label: str, done_bytes: int, total_bytes: int) -> None:
        self._pace.processed(label, done_bytes, total_bytes)
        self._terminal.processed(label, done_bytes, total_bytes)

    def inform(self, message: str) -> None:
        self._log.info(printable(message))
        with _shown():
            self._terminal.inform(message)

    def warn(self, message: str) -> None:
        self._log.warning(printable(message))
        with _shown():
            self._terminal.warn(message)

    def checkpoint(self) -> None:
        """Stop if the run was terminated. Dagster signals only the processes that it launched itself."""
        self._checked = time.monotonic()
        run = self._context.instance.get_run_by_id(self._context.run.run_id)
        if run and run.status in _TERMINATED:
            self.inform("The run was terminated in Dagster")
            raise dg.DagsterExecutionInterruptedError


@contextmanager
def _shown() -> Iterator[None]:
    """Turn a failure to write to the terminal into a `ResumableError`."""
    try:
        yield
    except (OSError, SystemExit) as error:  # rich exits when its pipe is closed
        raise ResumableError(f"progress cannot be shown ({error!r}); build again to resume") from None
