"""The runner submits tasks to the workers, and reports progress as they finish."""

import itertools
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from corpus_assets.errors import ResumableError
from corpus_assets.runtime.memory import Sizes, release_memory, start_task
from corpus_assets.runtime.objects.bucket import TaskReport, receive, reporting
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.workers import Workers

Result = TypeVar("Result")
Task = tuple[Any, ...]
_LEAST_QUEUED = 64  # a cluster may have grown since its workers were counted
_POLL_SECONDS = 1
_CLUSTER_PATIENCE = 120  # seconds without any worker
_IMPORTED = uuid.uuid4().hex


class _Round(NamedTuple):
    """Describes one call of `as_done` to its tasks."""

    label: str
    driver: str
    id: str


def _process() -> str:
    return f"{_IMPORTED} {os.getpid()}"


@dataclass(frozen=True)
class Runner:
    workers: Workers
    observer: Observer

    @property
    def sizes(self) -> Sizes:
        return self.workers.sizes

    def as_done(
        self, label: str, work: Callable[..., Result], tasks: Sequence[Task], sizes: Sequence[int] = ()
    ) -> Iterator[tuple[int, Result]]:
        """Run `work(*task)` on the workers, and yield each task's number and result as it finishes.

        With the `sizes` of what they read, throughput and the time left are shown in bytes.

        After a failure, the other tasks are left to end with the workers: cancelling them here can crash a local pool's
        thread.
        """
        release_memory()
        waiting = iter(enumerate(tasks))
        running: dict[Future[tuple[Result, TaskReport | None]], int] = {}
        finished: SimpleQueue[Future[tuple[Result, TaskReport | None]]] = SimpleQueue()
        round = _Round(label, _process(), uuid.uuid4().hex)
        read, total = 0, sum(sizes)
        try:
            for done in range(len(tasks)):
                self.observer.progress(label, done, len(tasks))
                for number, task in itertools.islice(
                    waiting, max(4 * self.workers.count, _LEAST_QUEUED) - len(running)
                ):
                    future = self.workers.executor.submit(_run_task, round, work, *task)
                    running[future] = number
                    future.add_done_callback(finished.put)
                future = self._next_done(finished)
                result, report = future.result()
                if report:
                    receive(report)
                if sizes:
                    read += sizes[running[future]]
                    self.observer.processed(label, read, total)
                yield running.pop(future), result
            if tasks:
                self.observer.progress(label, len(tasks), len(tasks))
        except CancelledError:  # what Dask does to the tasks of a scheduler that is gone
            raise ResumableError(
                f"--cluster: the scheduler was lost while {label.lower()}; build again to resume"
            ) from None
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":  # Dask's kind
                raise
            raise ResumableError(
                f"a worker died while {label.lower()}, perhaps for lack of memory; build again to resume, "
                "with fewer workers if it happens again"
            ) from None

    def _next_done(self, finished: "SimpleQueue[Future[Result]]") -> Future[Result]:
        """Wait for a task to finish, and return it.

        Raise ResumableError if the cluster stays without workers, since Dask would keep the tasks queued for ever.
        """
        deadline = None
        while True:
            with suppress(Empty):
                return finished.get(timeout=_POLL_SECONDS)
            self.observer.checkpoint()
            if self.workers.any_alive():
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + _CLUSTER_PATIENCE
                self.observer.warn(f"The cluster has no workers; waiting up to {_CLUSTER_PATIENCE} s for one")
            elif time.monotonic() > deadline:
                raise ResumableError(
                    f"--cluster: the scheduler had no worker for {_CLUSTER_PATIENCE} s; "
                    "start some, and build again to resume"
                )

    def run(
        self, label: str, work: Callable[..., Result], tasks: Iterable[Task], sizes: Sequence[int] = ()
    ) -> list[Result]:
        """Run `work(*task)` on the workers, and return the results in the order of the tasks."""
        results = dict(self.as_done(label, work, list(tasks), sizes))
        return [results[number] for number in range(len(results))]


def call(work: Callable[..., Result], *arguments: Any) -> Result:
    """Call `work(*arguments)`, so that tasks with different functions can share one `Runner.run`."""
    return work(*arguments)


def _run_task(round: _Round, work: Callable[..., Result], *arguments: Any) -> tuple[Result, TaskReport | None]:
    """Run a task on a worker, and report what it did in the stores."""
    start_task(round.label)
    with nullcontext() if round.driver == _process() else reporting(round.id) as report:
        return work(*arguments), report
