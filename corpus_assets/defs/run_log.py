"""Sends a stage's messages and progress to the run's log, and to the terminal of a command."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.terminal_text import printable

_PROGRESS_SECONDS = 5  # each line is an event in Dagster's database


class RunLog(Observer):
    """An observer that writes to the run's log and forwards everything to the terminal's observer."""

    def __init__(self, log: logging.Logger, terminal: Observer) -> None:
        self._log, self._terminal = log, terminal
        self._logged = time.monotonic()

    def progress(self, label: str, done: int, total: int) -> None:
        if time.monotonic() - self._logged > _PROGRESS_SECONDS:
            self._logged = time.monotonic()
            self._log.info(f"{label}: {done:,} of {total:,}")
        with _shown():
            self._terminal.progress(label, done, total)

    def inform(self, message: str) -> None:
        self._log.info(printable(message))
        with _shown():
            self._terminal.inform(message)

    def warn(self, message: str) -> None:
        self._log.warning(printable(message))
        with _shown():
            self._terminal.warn(message)


@contextmanager
def _shown() -> Iterator[None]:
    """Turn a failure to write to the terminal into a `CorpusError`."""
    try:
        yield
    except (OSError, SystemExit) as error:  # rich exits when its pipe is closed
        raise CorpusError(f"progress cannot be shown ({error!r}); build again to resume") from None
