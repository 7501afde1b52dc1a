"""Brings together the rows that have equal keys, on the workers, holding only one range of keys at a time.

A row is a few uint64, of which the first is its key, a hash. One round of tasks writes the rows to scratch files by
range, and a second reads each range from all of those.
"""

import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.kernels.sorting import by_class, range_of
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.store import Column, Entry, Store

Result = TypeVar("Result")
_ROW_BYTES = 48  # what a task needs for each row, with its copies and tables


class KeyedRows(NamedTuple):
    """Some of the rows. `load` is sent to a worker, and gives at most `most` of them."""

    load: Callable[[], np.ndarray]
    most: int


class Shared(Entry[Info]):
    """An array of the asset's process, on disk for its tasks."""

    array = Column()


class _ByRange(Entry[Info]):
    rows, edges = Column(), Column()


def rows_in_memory(runner: Runner) -> int:
    """How many rows a task takes."""
    return max(runner.sizes.run_bytes // _ROW_BYTES, 1)


@contextmanager
def shared(store: Store, array: np.ndarray) -> Iterator[Shared]:
    entry = store.entry(Shared, uuid.uuid4().hex)
    try:
        with entry.create() as draft:
            draft.append(array=array)
        yield entry
    finally:
        shutil.rmtree(entry.path, ignore_errors=True)


def by_key_range(
    runner: Runner, store: Store, label: str, inputs: Sequence[KeyedRows], work: Callable[[np.ndarray], Result]
) -> Iterator[tuple[int, Result]]:
    """The number of each range and what `work` gives for its rows, as the ranges end.

    A range's rows are in the order of `inputs`. Where ranges end follows the memory, so no result may depend on it.
    """
    counts, size = [one.most for one in inputs], rows_in_memory(runner)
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
        for entry in entries:
            shutil.rmtree(entry.path, ignore_errors=True)


def _loaded(inputs: Sequence[KeyedRows]) -> np.ndarray:
    return np.concatenate([one.load() for one in inputs])


def _work_on_all(inputs: Sequence[KeyedRows], work: Callable[[np.ndarray], Result]) -> Result:
    return work(_loaded(inputs))


def _divide(entry: _ByRange, inputs: Sequence[KeyedRows], ranges: int) -> None:
    rows = _loaded(inputs)
    rows, edges = by_class(rows, range_of(rows[:, 0], ranges), ranges)
    with entry.create() as draft:
        draft.append(rows=rows, edges=edges)


def _work_on_range(entries: list[_ByRange], number: int, work: Callable[[np.ndarray], Result]) -> Result:
    # Copies, since each map holds a file open.
    return work(np.concatenate([entry.rows[slice(*entry.edges[number : number + 2])].copy() for entry in entries]))


def as_rows(*columns: np.ndarray) -> np.ndarray:
    """Columns of whole numbers, as rows. A negative one keeps its bits."""
    rows = np.empty((len(columns[0]), len(columns)), np.uint64)
    for number, column in enumerate(columns):
        rows[:, number] = column
    return rows
