"""Works through a run's steps on a thread of its own.

Dagster spends seconds on loading and on recording each partition. The steps go ahead meanwhile, and each asset takes
its step's result when its turn comes. Only the release itself waits for its asset.
"""

import errno
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.steps import Report, Steps
from corpus_assets.recipe.model import Recipe
from corpus_assets.stages.context import Context, Observer
from corpus_assets.store.cache import Cache
from corpus_assets.store.lock import locked
from corpus_assets.store.workers import Workers

_LOG_SECONDS = 5
Log = Callable[[str, str], None]  # takes a level and a message


class _Stopped(Exception):
    pass


class _Relay(Observer):
    """Passes everything on at once, and keeps messages for the log of the step that they belong to."""

    def __init__(self, onward: Observer) -> None:
        self.messages: queue.SimpleQueue[tuple[str, str] | None] = queue.SimpleQueue()
        self.stopping = threading.Event()
        self._onward = onward
        self._logged = time.monotonic()

    def progress(self, label: str, done: int, total: int) -> None:
        if self.stopping.is_set():
            raise _Stopped
        self._onward.progress(label, done, total)
        if time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            self.messages.put(("info", f"{label}: {done:,} of {total:,}"))

    def inform(self, message: str) -> None:
        self._onward.inform(message)
        self.messages.put(("info", message))

    def warn(self, message: str) -> None:
        self._onward.warn(message)
        self.messages.put(("warning", message))


@contextmanager
def worded_system_errors(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename or recipe.output_folder
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "requested and" in str(error):
            raise CorpusError(
                f"{place}: the disk is full ({error.strerror or error}); free some space, with `corpus gc` say, "
                "and build again to resume"
            ) from error
        raise CorpusError(f"{place}: {error.strerror or error}; put that right, and build again to resume") from error


class Run:
    def __init__(
        self, recipe: Recipe, steps: list[str], keys: set[int], workers: Workers, fresh: bool, observer: Observer
    ) -> None:
        self.recipe = recipe
        self.error: BaseException | None = None
        self.released: Path | None = None
        self._relay = _Relay(observer)
        self._results: dict[str, Future[Report]] = {name: Future() for name in steps}
        self._held = ExitStack()
        self._thread = threading.Thread(target=self._work, args=(keys, workers, fresh), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._relay.stopping.set()
        self._thread.join(1)
        if not self._thread.is_alive():  # or else the lock stays until the process ends
            self._held.close()

    def _work(self, keys: set[int], workers: Workers, fresh: bool) -> None:
        recipe, relay = self.recipe, self._relay
        try:
            with worded_system_errors(recipe):
                waiting = "Waiting for the other build that holds {}"
                folders = [recipe.output_folder, recipe.work_folder]
                self._held.enter_context(locked(folders, lambda folder: relay.inform(waiting.format(folder))))
                self._steps = Steps(Build(Context(workers, relay, recipe, Cache(recipe.work_folder / "cache")), fresh))
                for name, result in self._results.items():
                    if relay.stopping.is_set():
                        raise _Stopped
                    result.set_result(self._steps.run(name, keys))
                    relay.messages.put(None)
        except BaseException as error:
            self.error = error
            for result in self._results.values():
                if not result.done():
                    result.set_exception(error)
                    relay.messages.put(None)
            self._held.close()

    def result(self, step: str, log: Log) -> Report:
        """Waits for a step. Steps must be asked for in order."""
        for level, message in iter(self._relay.messages.get, None):
            log(level, message)
        return self._results[step].result()

    def release(self) -> Path:
        try:
            with worded_system_errors(self.recipe):
                self.released = self._steps.release()
        except CorpusError as error:
            self.error = error
            raise
        return self.released
