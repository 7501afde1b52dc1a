"""Hands tasks to the workers, and reports as they end."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.memory import Sizes, release_memory
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.workers import Workers

Result = TypeVar("Result")
Task = tuple[Any, ...]
_LEAST_QUEUED = 64  # a cluster may have grown since its workers were counted
_last_label: list[str] = []


@dataclass(frozen=True)
class Runner:
    workers: Workers
    observer: Observer

    @property
    def sizes(self) -> Sizes:
        return self.workers.sizes

    def as_done(self, label: str, work: Callable[..., Result], tasks: Sequence[Task]) -> Iterator[tuple[int, Result]]:
        """Runs `work(*task)` on the workers, and gives each task's number and result as it ends.

        After a failure the other tasks end with the workers. Cancelling them here can crash a local pool's thread.
        """
        release_memory()
        waiting = iter(enumerate(tasks))
        running: dict[Future[Result], int] = {}
        try:
            for done in range(len(tasks)):
                self.observer.progress(label, done, len(tasks))
                for number, task in itertools.islice(
                    waiting, max(4 * self.workers.count, _LEAST_QUEUED) - len(running)
                ):
                    running[self.workers.executor.submit(_run_task, label, work, *task)] = number
                future = min(wait(running, return_when=FIRST_COMPLETED).done, key=running.__getitem__)
                yield running.pop(future), future.result()
            if tasks:
                self.observer.progress(label, len(tasks), len(tasks))
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":  # Dask's kind
                raise
            raise CorpusError(
                f"a worker died while {label.lower()}, perhaps for lack of memory; build again to resume, "
                "with fewer workers if it happens again"
            ) from None

    def run(self, label: str, work: Callable[..., Result], tasks: Iterable[Task]) -> list[Result]:
        """The results of `work(*task)`, in the order of the tasks."""
        results = dict(self.as_done(label, work, list(tasks)))
        return [results[number] for number in range(len(results))]


def call(work: Callable[..., Result], *arguments: Any) -> Result:
    """Lets unlike tasks share one `run`."""
    return work(*arguments)


def _run_task(label: str, work: Callable[..., Result], *arguments: Any) -> Result:
    """Between kinds of work, a worker gives back the memory that its allocators are holding on to."""
    if _last_label != [label]:
        _last_label[:] = [label]
        release_memory()
    return work(*arguments)
