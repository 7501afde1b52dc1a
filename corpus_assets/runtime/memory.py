"""The `memory` setting is turned here into a number of workers, and the amount of data that each may hold."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.limits import usable_cores, usable_memory

Held = TypeVar("Held")
_MB = 1_000_000
_COORDINATOR_MEMORY = 500 * _MB
_LEAST_WORKER_MEMORY = 450 * _MB
_MOST_WORKER_MEMORY = 4000 * _MB
_DEFAULT_WORKER_MEMORY = 700 * _MB


@dataclass(frozen=True)
class Sizes:
    """The amounts of data that a task holds at once. None that `memory` decides affects a release's bytes."""

    batch_bytes: int  # text that is read, cleaned or encoded together
    run_bytes: int  # rows that are sorted in memory
    page_cache_bytes: int = 0  # files up to this size stay in the page cache, so they can be read at random
    # Replaces `batch_bytes` where types are inferred from a batch, or a user's code sees one. It is the same for any
    # `memory`, and fits the least.
    column_batch_bytes: int = 2 * _MB


def plan_workers(memory: int | None, wanted: int | None, per_core: int = 1) -> tuple[int, Sizes]:
    """Choose the number of local workers, and the sizes of their tasks.

    Unless `wanted` is given, use `per_core` workers for each usable core, or as many as fit in `memory` (or in the
    usable memory, if that is less). Raise CorpusError if `wanted` workers do not fit in `memory`.
    """
    if memory and wanted and wanted > (fitting := _workers_in(memory)):
        raise CorpusError(f"memory: {memory / 1e9:g} GB fits {fitting} workers, not {wanted}; raise it or use fewer")
    budget = min(memory, usable_memory()) if memory else usable_memory() * 3 // 4
    count = wanted or min(per_core * usable_cores(), _workers_in(budget))
    share = (budget - _COORDINATOR_MEMORY) // count
    sizes = _sizes_for(share if memory else min(share, _DEFAULT_WORKER_MEMORY))
    # Half of the spare memory is left for the files that are written meanwhile.
    return count, replace(sizes, page_cache_bytes=max(usable_memory() - memory_for(count, sizes), 0) // 2)


def cluster_sizes(memory: int | None) -> Sizes:
    """Return the task sizes for a cluster's worker, ignoring this machine's limits."""
    return _sizes_for(memory - _COORDINATOR_MEMORY if memory else _DEFAULT_WORKER_MEMORY)


def _workers_in(memory: int) -> int:
    return max(1, (memory - _COORDINATOR_MEMORY) // _LEAST_WORKER_MEMORY)


def _sizes_for(share: int) -> Sizes:
    share = min(max(share, _LEAST_WORKER_MEMORY), _MOST_WORKER_MEMORY)
    room = share - _LEAST_WORKER_MEMORY // 2  # libraries and the encoder's cache take the rest
    return Sizes(batch_bytes=min(room // 96, 8 * _MB), run_bytes=room // 8)


def memory_for(workers: int, sizes: Sizes) -> int:
    """Estimate the bytes of memory that a build's processes need, apart from the per-document arrays."""
    return _COORDINATOR_MEMORY + workers * (_LEAST_WORKER_MEMORY // 2 + 4 * sizes.run_bytes)


def release_memory() -> None:
    """Return the memory that Arrow's and glibc's allocators hold unused to the system."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc alone has it
        trim(0)


class _Held(threading.local):
    """Belongs to one thread of a Dask worker, since what it holds may change as it is used."""

    def __init__(self) -> None:
        self.label, self.by_key = "", dict[str, Any]()


_held = _Held()


def start_task(label: str) -> None:
    """Release what earlier tasks left in this worker's memory, if they were of another kind."""
    if _held.label != label:
        _held.label, _held.by_key = label, {}
        release_memory()


def held_for_round(key: str, make: Callable[[], Held]) -> Held:
    """Return what `make` gave for this key, which is kept until a task of another kind starts. Two are kept at most."""
    if key not in _held.by_key:
        _held.by_key = dict(list(_held.by_key.items())[-1:]) | {key: make()}
    return cast(Held, _held.by_key[key])
