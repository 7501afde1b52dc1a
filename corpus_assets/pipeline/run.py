"""Works through a run's steps in a process of their own, the coordinator.

Dagster spends seconds on loading and on recording each partition. The steps go ahead meanwhile, and each asset takes
its step's report when its turn comes. Only the release itself waits for its asset. On a thread, the steps would queue
for the interpreter after every system call.
"""

import contextlib
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.graph import StepReport
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.processes import follow_parent, prepare_for_imports
from corpus_assets.runtime.progress import Observer

_LOG_SECONDS = 5
_STOP_SECONDS = 3
_DIED = "the build's coordinating process died, perhaps for lack of memory; build again to resume"


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    steps: list[str]
    keys: set[int]
    fresh: bool = False
    workers: int | None = None
    cluster: str | None = None


class Run:
    """The coordinator as seen from outside. `observer` hears everything at once, and `report` logs it in its turn."""

    def __init__(self, request: Request, observer: Observer, start_method: str = "spawn") -> None:
        self.recipe = request.recipe
        self.error: Exception | None = None
        self.released: Path | None = None
        self._observer = observer
        self._reports: dict[str, StepReport] = {}
        self._events: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        context: Any = multiprocessing.get_context(start_method)
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(target=_coordinate, args=(request, self._far_end, os.getpid()))

    def __enter__(self) -> Self:
        self._process.start()
        self._far_end.close()
        threading.Thread(target=self._listen, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.released:
            self._process.terminate()
        self._process.join(_STOP_SECONDS)
        self._process.kill()
        self._process.join()

    def _received(self) -> Iterator[tuple[Any, ...]]:
        with contextlib.suppress(EOFError, OSError):
            while True:
                yield self._pipe.recv()
        yield "failed", CorpusError(_DIED)

    def _listen(self) -> None:
        """Always ends on a failure, or whoever waits for a report would wait for ever."""
        logged = time.monotonic()
        try:
            for kind, *details in self._received():
                if kind in ("progress", "inform", "warn"):
                    getattr(self._observer, kind)(*details)
                if kind != "progress":
                    self._events.put((kind, *details))
                elif time.monotonic() - logged > _LOG_SECONDS:
                    logged = time.monotonic()
                    self._events.put(("inform", "{}: {:,} of {:,}".format(*details)))
        except (Exception, SystemExit) as error:  # rich exits when its pipe is closed
            self._events.put(("failed", CorpusError(f"progress cannot be shown ({error!r}); build again to resume")))

    def _wait_until(self, condition: Callable[[], object], log: Observer) -> None:
        while not condition():
            if self.error:
                raise self.error
            match self._events.get():
                case "report", step, report:
                    self._reports[step] = report
                case "released", folder:
                    self.released = folder
                case "failed", error:
                    self.error = error
                case kind, message:
                    getattr(log, kind)(message)

    def report(self, step: str, log: Observer) -> StepReport:
        self._wait_until(lambda: step in self._reports, log)
        return self._reports[step]

    def release(self) -> Path:
        """Moves `latest` to the new release, if it passed verification."""
        with contextlib.suppress(OSError):  # if the coordinator is gone, the wait says so
            self._pipe.send("release")
        self._wait_until(lambda: self.released, Observer())
        assert self.released
        return self.released


class _Sender(Observer):
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._one_at_a_time = pipe, threading.Lock()

    def send(self, *event: Any) -> None:
        with self._one_at_a_time:  # the preflight reports from two threads
            self._pipe.send(event)

    def progress(self, label: str, done: int, total: int) -> None:
        self.send("progress", label, done, total)

    def inform(self, message: str) -> None:
        self.send("inform", message)

    def warn(self, message: str) -> None:
        self.send("warn", message)


def _coordinate(request: Request, pipe: Connection, parent: int) -> None:
    follow_parent(parent)
    prepare_for_imports()
    recipe, sender = request.recipe, _Sender(pipe)
    try:
        from corpus_assets.pipeline.steps import open_steps
        from corpus_assets.runtime.workers import open_workers

        # Workers start before the lock is taken, or they would inherit it, and end before it is given up.
        with contextlib.ExitStack() as lock, open_workers(recipe.memory, request.workers, request.cluster) as workers:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # nor may they inherit this
            steps = lock.enter_context(open_steps(recipe, workers, sender, request.fresh))
            for step in request.steps:
                sender.send("report", step, steps.run(step, request.keys))
            pipe.recv()
            sender.send("released", steps.candidate.release())
    except CorpusError as error:
        sender.send("failed", error)
    except Exception:
        with contextlib.suppress(OSError):  # nobody is left to hear it
            sender.send("failed", RuntimeError(traceback.format_exc()))
