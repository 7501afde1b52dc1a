"""How the `memory` setting becomes a number of workers, and the sizes that each may hold."""

import ctypes
import os
from dataclasses import dataclass

import psutil
import pyarrow as pa

from corpus_assets.errors import CorpusError

_MB = 1_000_000
_COORDINATOR_MEMORY = 500 * _MB
_LEAST_WORKER_MEMORY = 450 * _MB
_MOST_WORKER_MEMORY = 4000 * _MB
_DEFAULT_WORKER_MEMORY = 700 * _MB


@dataclass(frozen=True)
class Sizes:
    """How much a task holds at once. No size changes a release's bytes."""

    batch_bytes: int  # text that is read, cleaned or encoded together
    run_bytes: int  # rows that are sorted in memory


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


def memory_for(workers: int, sizes: Sizes) -> int:
    """About what a build's processes need, apart from the numbers held per document."""
    return _COORDINATOR_MEMORY + workers * (_LEAST_WORKER_MEMORY // 2 + 4 * sizes.run_bytes)


def release_memory() -> None:
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc alone has it
        trim(0)
