"""All parallel work goes through one executor, which is a pool of local processes or a Dask cluster."""

import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import loky
import numpy as np
import pyarrow as pa

from corpus_assets.errors import CorpusError, ResumableError
from corpus_assets.kernels.keys import first_equal
from corpus_assets.runtime.memory import Sizes, cluster_sizes, plan_workers
from corpus_assets.runtime.processes import WORKER_ENVIRONMENT, start_worker

_CONNECT_SECONDS = 20


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    sizes: Sizes
    any_alive: Callable[[], bool] = lambda: True  # a cluster may have no workers yet, or have lost them all
    are_local: bool = True


@contextmanager
def _local_workers(
    memory: int | None, wanted: int | None, fork: bool, per_core: int, warm_up: Callable[[], None] | None
) -> Iterator[Workers]:
    """Start a pool of local worker processes, and kill them when the block ends.

    The pool is loky's, which can kill busy workers, and starts them without running the user's main script again.
    """
    count, sizes = plan_workers(memory, wanted, per_core)
    # Python does not count obstore's threads.
    fork = fork and sys.platform == "linux" and threading.active_count() == 1 and "obstore" not in sys.modules
    if fork:
        first_equal(np.zeros(1, np.uint64))  # the first kernel loads the rest of Numba
        pa.array([""])  # and the first conversion the rest of pyarrow
        gc.freeze()
    pool = loky.ProcessPoolExecutor(
        count,
        context=multiprocessing.get_context("fork") if fork else None,
        initializer=start_worker,
        initargs=(os.getpid(), warm_up),
        env=None if fork else WORKER_ENVIRONMENT,
    )
    try:
        if fork or warm_up:
            pool.submit(int)  # starts them now, while this process has no other thread and holds no lock
        yield Workers(pool, count, sizes)
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _cluster_workers(memory: int | None, address: str) -> Iterator[Workers]:
    """Connect to the workers of a Dask scheduler. `memory` then applies to each worker thread."""
    try:
        from distributed import Client
    except ImportError:
        raise CorpusError("--cluster needs Dask: install the package with its dask extra") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ResumableError(f"--cluster: no Dask scheduler answers ({error}); check the address") from None

    def threads() -> int:
        try:
            return sum(client.nthreads().values())
        except (OSError, RuntimeError) as error:
            raise ResumableError(f"--cluster: the scheduler was lost ({error}); build again to resume") from None

    with client:
        yield Workers(
            client.get_executor(pure=False), max(threads(), 1), cluster_sizes(memory), lambda: threads() > 0, False
        )


def open_workers(
    memory: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    fork: bool = False,
    per_core: int = 1,
    warm_up: Callable[[], None] | None = None,
) -> AbstractContextManager[Workers]:
    """Return a context manager that starts local workers, or connects to the Dask scheduler at `cluster`.

    Forked workers share the loaded libraries, which saves each a second and 100 MB. Pass `fork` only in a process that
    has run no other code, since a library's threads, such as those of polars, do not survive a fork.
    Each local worker calls `warm_up` at once. Without that or `fork`, none starts until there is a task.
    """
    if workers is not None and workers < 1:
        raise CorpusError(f"workers: {workers} is too few; give 1 or more")
    return _cluster_workers(memory, cluster) if cluster else _local_workers(memory, workers, fork, per_core, warm_up)
