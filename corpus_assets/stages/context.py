"""What every stage is given: the recipe, the cache, the workers, and somewhere to report progress."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.model import Recipe
from corpus_assets.store.cache import Cache
from corpus_assets.store.workers import Sizes, Workers, release_memory, run_task

Result = TypeVar("Result")
Task = tuple[Any, ...]
_LEAST_QUEUED = 64  # a cluster may have grown since its workers were counted


class Observer:
    """Hears how a build goes. This one ignores it."""

    def progress(self, label: str, done: int, total: int) -> None:
        pass

    def inform(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass


@dataclass(frozen=True)
class Runner:
    workers: Workers
    observer: Observer

    @property
    def sizes(self) -> Sizes:
        return self.workers.sizes

    def as_done(self, label: str, work: Callable[..., Result], tasks: Sequence[Task]) -> Iterator[tuple[int, Result]]:
        """Runs `work(*task)` on the workers, and gives each task's number and result as it ends."""
        release_memory()
        waiting = iter(enumerate(tasks))
        running: dict[Future[Result], int] = {}
        try:
            for done in range(len(tasks)):
                self.observer.progress(label, done, len(tasks))
                for number, task in itertools.islice(
                    waiting, max(4 * self.workers.count, _LEAST_QUEUED) - len(running)
                ):
                    running[self.workers.executor.submit(run_task, label, work, *task)] = number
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
        finally:
            for future in running:
                future.cancel()

    def run(self, label: str, work: Callable[..., Result], tasks: Iterable[Task]) -> list[Result]:
        """The results of `work(*task)`, in the order of the tasks."""
        results = dict(self.as_done(label, work, list(tasks)))
        return [results[number] for number in range(len(results))]


@dataclass(frozen=True)
class Context(Runner):
    recipe: Recipe
    cache: Cache


def call(work: Callable[..., Result], *arguments: Any) -> Result:
    """Lets unlike tasks share one `run`."""
    return work(*arguments)
