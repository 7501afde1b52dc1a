"""This distributed group-by brings rows with equal keys together, holding one range of keys in memory at a time.

A row is a few uint64, of which the first is its key, a hash. One round of tasks writes the rows to scratch files by
range, and a second round reads each range from all of those files.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.kernels.sorting import by_class, range_of
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.objects.arrays import sliceable
from corpus_assets.runtime.places import read_each
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.store import Column, Entry, Store, delete_entries

Result = TypeVar("Result")
_ROW_BYTES = 48  # the memory that a task needs per row, with its copies and tables


class KeyedRows(NamedTuple):
    """One batch of the input rows. `load` runs on a worker, and returns at most `most` rows."""

    load: Callable[[], np.ndarray]
    most: int


class Shared(Entry[Info]):
    """An array that the coordinating process has put on disk for its tasks to read."""

    array = Column()


class _ByRange(Entry[Info]):
    rows, edges = Column(), Column()


def rows_in_memory(runner: Runner) -> int:
    """Return how many rows one task may hold in memory."""
    return max(runner.sizes.run_bytes // _ROW_BYTES, 1)


@contextmanager
def shared(store: Store, array: np.ndarray) -> Iterator[Shared]:
    """Write an array to a scratch entry that workers can map, and delete it when the block ends."""
    entry = store.entry(Shared, uuid.uuid4().hex)
    try:
        with entry.create() as draft:
            draft.append(array=array)
        yield entry
    finally:
        delete_entries([entry])


def by_key_range(
    runner: Runner, store: Store, label: str, inputs: Sequence[KeyedRows], work: Callable[[np.ndarray], Result]
) -> Iterator[tuple[int, Result]]:
    """Run `work` on the rows of each range of keys, and yield (range number, result) as each finishes.

    A range's rows are in the order of `inputs`. The ranges' bounds depend on the available memory, so no result may
    depend on them.
    """
    counts, size = [keyed_rows.most for keyed_rows in inputs], rows_in_memory(runner)
    ranges = -(-sum(counts) // size)
    if ranges <= 1:
        yield from runner.as_done(label, _work_on_all, [(inputs, work)] if ranges else [])
        return
    batches, name = batched_by_weight(counts, size), uuid.uuid4().hex
    entries = [store.entry(_ByRange, name, batch.start) for batch in batches]
    try:
        tasks = [(entry, inputs[batch], ranges) for entry, batch in zip(entries, batches, strict=True)]
        runner.run(f"{label}: dividing keys", _divide, tasks)
        yield from runner.as_done(label, _work_on_range, [(entries, number, work) for number in range(ranges)])
    finally:
        delete_entries(entries)


def _loaded(inputs: Sequence[KeyedRows]) -> np.ndarray:
    return np.concatenate([keyed_rows.load() for keyed_rows in inputs])


def _work_on_all(inputs: Sequence[KeyedRows], work: Callable[[np.ndarray], Result]) -> Result:
    return work(_loaded(inputs))


def _divide(entry: _ByRange, inputs: Sequence[KeyedRows], ranges: int) -> None:
    rows = _loaded(inputs)
    rows, edges = by_class(rows, range_of(rows[:, 0], ranges), ranges)
    with entry.create() as draft:
        draft.append(rows=rows, edges=edges)


def _work_on_range(entries: list[_ByRange], number: int, work: Callable[[np.ndarray], Result]) -> Result:
    def rows_of(entry: _ByRange) -> np.ndarray:
        # A copy, since each map holds a file open.
        return sliceable(entry.path / "rows.npy")[slice(*entry.edges[number : number + 2].tolist())].copy()

    return work(np.concatenate(list(read_each(rows_of, entries, entries[0].path))))


def as_rows(*columns: np.ndarray) -> np.ndarray:
    """Stack integer columns into rows of uint64. A negative value keeps its bits."""
    rows = np.empty((len(columns[0]), len(columns)), np.uint64)
    for number, column in enumerate(columns):
        rows[:, number] = column
    return rows
