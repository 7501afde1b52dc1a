"""Decides each file's document and its position there, from the files' paths and sizes alone.

The paths go to disk by their repositories' keys, and are sorted in ranges of keys, each of which fits in memory.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.release.tables import to_numpy
from corpus_assets.runtime.shuffle import Runs, runs_in
from corpus_assets.runtime.store import Entry
from corpus_assets.runtime.table_shuffle import read_table_range, write_table_runs
from corpus_assets.stages.clean.cleaned_text import PATHS, CleanedText
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import Outcome
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.steps.protocol import ROW

_KEYS = 2**62  # a group's key without its last bit, so that the end of the last range is an int64 too
_LISTED = pa.schema(
    [("path", pa.large_string()), ("digest", pa.uint64())]
    + [(name, pa.int64()) for name in ("group", "uid", "size", "document")]
)
_PLACES = pa.schema(
    [(name, pa.int64()) for name in ("document", "leader", "position", "joined_size")] + [("repeats_path", pa.bool_())]
)


@dataclass(frozen=True)
class RepositoryFiles:
    """Holds a block of a source that has `repositories`."""

    cleaned: CleanedText
    text: Entry  # after any cuts
    duplicates: Duplicates
    verdicts: Duplicates | Outcome
    rows: slice  # its documents


@dataclass(frozen=True)
class JoinPlan:
    runs: list[Path]

    def places(self, documents: slice) -> dict[str, np.ndarray]:
        """Return the columns of `_PLACES` for the surviving files among `documents`, in order."""
        table = read_table_range(self.runs, documents.start, documents.stop, _PLACES)
        return {name: to_numpy(table[name]) for name in _PLACES.names}


def plan_documents(context: Context, blocks: list[RepositoryFiles], max_bytes: int) -> JoinPlan:
    """Plan the documents of one source's blocks. The plan lies in the scratch folder."""
    store, run_bytes = context.store, context.sizes.run_bytes
    listed = [store.entry(Runs, "repository paths", number) for number in range(len(blocks))]
    size = sum(context.run("Listing paths", _list, [(*pair, run_bytes) for pair in zip(listed, blocks, strict=True)]))
    ranges, runs = size // run_bytes + 1, runs_in(listed)
    edges = itertools.pairwise(_KEYS * number // ranges for number in range(ranges + 1))
    placed = [store.entry(Runs, "repository places", number) for number in range(ranges)]
    tasks = [(entry, runs, keys, max_bytes, run_bytes) for entry, keys in zip(placed, edges, strict=True)]
    context.run("Ordering files", _place, tasks)
    return JoinPlan(runs_in(placed))


def _list(entry: Runs, files: RepositoryFiles, run_bytes: int) -> int:
    """Write the surviving files' paths and sizes to runs by repository, and return how many bytes that took."""
    surviving = files.verdicts.reason[files.rows] == Reason.KEPT
    sizes = []

    def batches() -> Iterator[tuple[np.ndarray, pa.Table]]:
        for table in files.cleaned.tables(PATHS):
            table = table.filter(surviving[to_numpy(table[ROW])])
            rows = to_numpy(table[ROW])
            documents, groups = files.rows.start + rows, files.cleaned.group[rows]
            columns = {
                "path": table["path"],
                "digest": files.cleaned.text_digest[rows, 0],
                "group": groups,
                "uid": files.duplicates.uid[documents],
                "size": files.text.lengths(rows) + to_numpy(pc.binary_length(table["path"])),
                "document": documents,
            }
            listed = pa.table(columns, _LISTED)
            sizes.append(listed.nbytes)
            yield groups >> 1, listed

    write_table_runs(entry, batches(), run_bytes)
    return sum(sizes)


def _place(entry: Runs, runs: list[Path], keys: tuple[int, int], max_bytes: int, run_bytes: int) -> None:
    files = read_table_range(runs, *keys, _LISTED)
    # The digest comes before the uid, which depends on the name of the input file.
    files = files.sort_by([(name, "ascending") for name in ("group", "path", "digest", "uid")])
    write_table_runs(entry, [_places(files, max_bytes)] if len(files) else [], run_bytes)


def _places(files: pa.Table, max_bytes: int) -> tuple[np.ndarray, pa.Table]:
    documents, groups, paths = to_numpy(files["document"]), to_numpy(files["group"]), files["path"]
    opens = np.append(True, groups[1:] != groups[:-1])
    repeats_path = ~opens & np.append(False, to_numpy(pc.equal(paths[1:], paths[:-1])))
    ends = offsets_from(to_numpy(files["size"]))
    edges = _document_edges(opens, ends, max_bytes)
    first, last = (np.repeat(side, np.diff(edges)) for side in (edges[:-1], edges[1:]))
    columns = [documents, documents[first], np.arange(len(files)) - first, ends[last] - ends[first], repeats_path]
    return documents, pa.table(columns, _PLACES)


def _document_edges(opens: np.ndarray, ends: np.ndarray, max_bytes: int) -> np.ndarray:
    """Return the first file of each document, and then the number of files. `opens` marks each repository's first.

    A document takes files while they fit, and at least one.
    """
    edges, opens = np.append(np.flatnonzero(opens), len(opens)), opens.copy()
    for large in np.flatnonzero(np.diff(ends[edges]) > max_bytes):
        at = edges[large]
        while at < edges[large + 1]:
            opens[at] = True
            at = max(np.searchsorted(ends, ends[at] + max_bytes, "right") - 1, at + 1)
    return np.append(np.flatnonzero(opens), len(opens))
