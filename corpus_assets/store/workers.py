"""The one executor that all parallel work goes through, and the memory that each task may use."""

import ctypes
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil
import pyarrow as pa

from corpus_assets.errors import CorpusError

_MB = 1_000_000
_CLUSTER_PATIENCE = 120
_COORDINATOR_MEMORY = 500 * _MB
_LEAST_WORKER_MEMORY = 450 * _MB
_MOST_WORKER_MEMORY = 4000 * _MB
_DEFAULT_WORKER_MEMORY = 700 * _MB

Result = TypeVar("Result")
_last_label: list[str] = []


@dataclass(frozen=True)
class Sizes:
    """How much a task holds at once. No size changes a release's bytes."""

    batch_bytes: int  # text that is read, cleaned or encoded together
    run_bytes: int  # rows that are sorted in memory


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    sizes: Sizes

    @property
    def memory(self) -> int:
        """About what the workers and the coordinating process need, apart from the numbers held per document."""
        return _COORDINATOR_MEMORY + self.count * (_LEAST_WORKER_MEMORY // 2 + 4 * self.sizes.run_bytes)


def plan_workers(memory: int | None, wanted: int | None) -> tuple[int, Sizes]:
    """As many workers as there are cores and as fit in `memory`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    spare = (memory or psutil.virtual_memory().total * 3 // 4) - _COORDINATOR_MEMORY
    fitting = max(1, spare // _LEAST_WORKER_MEMORY)
    if memory and wanted and wanted > fitting:
        raise CorpusError(f"memory: {memory / 1e9:g} GB fits {fitting} workers, not {wanted}; raise it or use fewer")
    count = wanted or min(cores, fitting)
    share = min(max(spare // count, _LEAST_WORKER_MEMORY), _MOST_WORKER_MEMORY if memory else _DEFAULT_WORKER_MEMORY)
    room = share - _LEAST_WORKER_MEMORY // 2  # libraries and the encoder's cache take the rest
    return count, Sizes(batch_bytes=min(room // 96, 8 * _MB), run_bytes=room // 8)


def run_task(label: str, work: Callable[..., Result], *arguments: Any) -> Result:
    """Between kinds of work, a worker gives back the memory that its allocators are holding on to."""
    if _last_label != [label]:
        _last_label[:] = [label]
        release_memory()
    return work(*arguments)


def release_memory() -> None:
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc alone has it
        trim(0)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    def follow_parent() -> None:
        # A killed build must not leave workers behind.
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _local_workers(memory: int | None, wanted: int | None, fork: bool) -> Iterator[Workers]:
    """Forked workers inherit the loaded libraries, which is safe only before the caller starts threads."""
    count, sizes = plan_workers(memory, wanted)
    context = multiprocessing.get_context("fork" if fork else "spawn")
    with ProcessPoolExecutor(count, context, _start_worker, (os.getpid(),)) as pool:
        if fork:
            pool.submit(int)
        try:
            yield Workers(pool, count, sizes)
        finally:
            for process in list((pool._processes or {}).values()):
                process.kill()


@contextmanager
def _cluster_workers(memory: int | None, address: str) -> Iterator[Workers]:
    """The workers of a Dask scheduler. `memory` then sizes each worker thread."""
    try:
        from distributed import Client
    except ImportError:
        raise CorpusError("--cluster needs Dask: install the package with its dask extra") from None
    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CorpusError(f"--cluster: no Dask scheduler answers ({error}); check the address") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_PATIENCE)
        except TimeoutError:
            raise CorpusError(f"--cluster: the scheduler had no worker for {_CLUSTER_PATIENCE} s; start some") from None
        threads = sum(client.nthreads().values())
        yield Workers(client.get_executor(pure=False), threads, plan_workers(memory, 1)[1])


def open_workers(
    memory: int | None = None, workers: int | None = None, cluster: str | None = None, fork: bool = False
) -> AbstractContextManager[Workers]:
    if workers is not None and workers < 1:
        raise CorpusError(f"workers: {workers} is too few; give 1 or more")
    return _cluster_workers(memory, cluster) if cluster else _local_workers(memory, workers, fork)
