"""This external sort reorders rows that do not fit in memory, using only long reads and writes.

Each writer sorts a memory's worth of rows by their destination and saves them as a run. A reader then finds any range
of destinations as one slice of each run.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, TypeVar

import numpy as np

from corpus_assets.kernels.ragged import Ragged, copy_rows, offsets_from
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.npy import mapped
from corpus_assets.runtime.objects.arrays import sliceable
from corpus_assets.runtime.objects.cache import cache_folder
from corpus_assets.runtime.places import read_each, stored
from corpus_assets.runtime.store import Entry, fetch_records

ROW_BYTES = 48  # what sorting needs for each row, besides its values

Placed = tuple[np.ndarray, Ragged]
Rows = TypeVar("Rows", bound=Sized)


class _Slice(NamedTuple):
    """The rows of one run that lie in a range: their places in the range, and their bounds in the run."""

    run: Path
    places: np.ndarray
    bounds: np.ndarray


class RunsInfo(Info):
    runs: int


class Runs(Entry[RunsInfo]):
    """A store entry of sorted runs. Each run is a few files that are named after its number."""


def write_runs(entry: Runs, batches: Iterable[Placed], run_bytes: int) -> None:
    """Sort `batches` of (destinations, rows) by destination, and save them as runs of about `run_bytes` each."""
    with entry.create() as draft:
        draft.info = RunsInfo(runs=0)
        for number, held in enumerate(held_together(batches, run_bytes, lambda rows: rows.values.nbytes)):
            destinations = np.concatenate([places for places, _ in held]).astype(np.int64)
            order = np.argsort(destinations)
            ranks = np.empty_like(order)
            ranks[order] = np.arange(len(order))
            edges = np.cumsum([len(rows) for _, rows in held])[:-1]
            run = _merge(list(zip(np.split(ranks, edges), (rows for _, rows in held), strict=True)), len(order))
            held.clear()
            for name, array in [("places", destinations[order]), ("offsets", run.offsets), ("values", run.values)]:
                np.save(draft.path / f"{number}.{name}.npy", array)
            draft.info = RunsInfo(runs=number + 1)


def held_together(
    batches: Iterable[tuple[np.ndarray, Rows]], size: int, bytes_of: Callable[[Rows], int]
) -> Iterator[list[tuple[np.ndarray, Rows]]]:
    """Yield the non-empty batches in groups that each take about `size` bytes to sort."""
    held: list[tuple[np.ndarray, Rows]] = []
    total = 0
    for places, rows in batches:
        if len(rows):
            held.append((places, rows))
            total += bytes_of(rows) + ROW_BYTES * len(rows)
        if total >= size:
            yield held
            held, total = [], 0
    if held:
        yield held


def runs_in(entries: Iterable[Runs]) -> list[Path]:
    """Return the path prefix of every run in these entries."""
    fetch_records(entries := list(entries))
    return [entry.path / str(number) for entry in entries for number in range(entry.info.runs)]


def file_of(run: Path, name: str) -> Path:
    return run.with_name(f"{run.name}.{name}")


def read_range(runs: Sequence[Path], first: int, last: int, spill_above: int | None = None) -> Ragged:
    """Read from the runs, in order, the rows whose destinations are from `first` up to `last`.

    A result of more than `spill_above` bytes is backed by a temporary file.
    """

    def locate(run: Path) -> _Slice | None:
        places = mapped(file_of(run, "places.npy"))
        low, high = np.searchsorted(places, [first, last])
        if low == high:
            return None
        return _Slice(run, places[low:high] - first, np.array(sliceable(file_of(run, "offsets.npy"))[low : high + 1]))

    def read(part: _Slice) -> np.ndarray:
        return sliceable(file_of(part.run, "values.npy"))[int(part.bounds[0]) : int(part.bounds[-1])]

    slices = [part for part in read_each(locate, runs, runs[0]) if part]
    lengths = np.zeros(last - first, np.int64)
    for _, places, bounds in slices:
        lengths[places] = np.diff(bounds)
    offsets = offsets_from(lengths)
    dtype = sliceable(file_of(runs[0], "values.npy")).dtype
    if spill_above is not None and offsets[-1] * dtype.itemsize > spill_above:
        with TemporaryFile(dir=cache_folder() if stored(runs[0]) else runs[0].parents[1]) as spill:
            values = np.asarray(np.memmap(spill, dtype, "w+", shape=int(offsets[-1])))
    else:
        values = np.empty(offsets[-1], dtype)
    for (_, places, bounds), found in zip(slices, read_each(read, slices, runs[0]), strict=True):
        copy_rows(found, bounds[:-1] - bounds[0], values, offsets[places], lengths[places])
    return Ragged(values, offsets)


def _merge(parts: list[Placed], count: int) -> Ragged:
    lengths = np.zeros(count, np.int64)
    for places, rows in parts:
        lengths[places] = rows.lengths
    offsets = offsets_from(lengths)
    values = np.empty(offsets[-1], parts[0][1].values.dtype)
    for places, rows in parts:
        copy_rows(rows.values, rows.offsets[:-1], values, offsets[places], rows.lengths)
    return Ragged(values, offsets)
