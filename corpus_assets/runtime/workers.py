"""The one executor that all parallel work goes through: local processes, or a Dask cluster."""

import gc
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import first_equal
from corpus_assets.runtime.memory import Sizes, plan_workers
from corpus_assets.runtime.processes import QUICK_START, follow_parent

_CLUSTER_PATIENCE = 120


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    sizes: Sizes


@contextmanager
def _local_workers(memory: int | None, wanted: int | None) -> Iterator[Workers]:
    """Where workers are forked, they inherit the loaded libraries. That is safe only before any thread starts."""
    count, sizes = plan_workers(memory, wanted)
    first_equal(np.zeros(1, np.uint64))  # the first kernel loads the rest of Numba
    pa.array([""])  # and the first conversion the rest of pyarrow
    gc.freeze()
    with ProcessPoolExecutor(count, multiprocessing.get_context(QUICK_START), follow_parent, (os.getpid(),)) as pool:
        pool.submit(int)
        try:
            yield Workers(pool, count, sizes)
        finally:
            for process in list((pool._processes or {}).values()):
                process.kill()
            # A worker may have been killed halfway through a result, and the pool would wait for the rest for ever.
            pool._result_queue._writer.close()  # type: ignore[attr-defined]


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
    memory: int | None = None, workers: int | None = None, cluster: str | None = None
) -> AbstractContextManager[Workers]:
    if workers is not None and workers < 1:
        raise CorpusError(f"workers: {workers} is too few; give 1 or more")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    return _cluster_workers(memory, cluster) if cluster else _local_workers(memory, workers)
