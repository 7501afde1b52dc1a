"""This external sort reorders Arrow tables that do not fit in memory, as `shuffle` does for rows of numbers."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.runtime.npy import mapped
from corpus_assets.runtime.shuffle import Runs, RunsInfo, file_of, held_together


def write_table_runs(entry: Runs, batches: Iterable[tuple[np.ndarray, pa.Table]], run_bytes: int) -> None:
    """Sort `batches` of (destinations, table) by destination, and save them as runs of about `run_bytes` each."""
    with entry.create() as draft:
        draft.info = RunsInfo(runs=0)
        for number, held in enumerate(held_together(batches, run_bytes, lambda rows: rows.nbytes)):
            destinations = np.concatenate([places for places, _ in held]).astype(np.int64)
            run = pa.concat_tables(rows for _, rows in held).combine_chunks()
            held.clear()
            order = np.argsort(destinations)
            np.save(draft.path / f"{number}.places.npy", destinations[order])
            with pa.ipc.new_file(draft.path / f"{number}.arrow", run.schema) as file:
                file.write_table(run.take(order))
            del run
            draft.info = RunsInfo(runs=number + 1)


def read_table_range(runs: Sequence[Path], first: int, last: int, schema: pa.Schema | None = None) -> pa.Table:
    """Read from the runs, in order, the rows whose destinations are from `first` up to `last`.

    Pass their `schema` if the range may be empty.
    """
    tables, destinations = [], []
    for run in runs:
        places = mapped(file_of(run, "places.npy"))
        low, high = np.searchsorted(places, [first, last])
        if low < high:
            with pa.memory_map(os.fspath(file_of(run, "arrow"))) as file:
                # A copy, so that no more than one run is mapped at a time.
                tables.append(pa.ipc.open_file(file).read_all()[low:high].take(np.arange(high - low)))
            destinations.append(np.array(places[low:high]))
    if schema and not tables:
        return schema.empty_table()
    rows = pa.concat_tables(tables).combine_chunks()
    tables.clear()
    return rows.take(np.argsort(np.concatenate(destinations)))
