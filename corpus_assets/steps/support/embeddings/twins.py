"""Finds each document's twin: a preferred survivor whose embedding matches its own.

Each round divides the survivors into cells by a new table of hyperplanes, and removes the duplicates within each cell.
Rounds go on until a pair at the threshold has most likely met in one.
"""

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from corpus_assets.kernels.vectors import NO_TWIN
from corpus_assets.runtime.key_ranges import Shared, shared
from corpus_assets.runtime.npy import mapped
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.store import Entry, delete_entries
from corpus_assets.steps.feature_protocol import Candidates
from corpus_assets.steps.support.embeddings.cells import (
    ABSENT,
    FIXED,
    FREE,
    Search,
    cosines_of_matches,
    find_matches,
    keys_of,
)

_MISSED = 0.01  # the chance that a pair at the threshold meets in no cell
# Removing a twin can bring documents back, which in a text that drifts sets off the next removal, round after round.
# From this chance on, twins therefore stay, and the last rounds sort out the documents that came back.
_SETTLING = 0.1
_MOST_ROUNDS = 256
_TABLES_AT_ONCE = 8
_CELL_SIZE = 96
_EXACT_PAIRS = 1 << 24  # a corpus with no more pairs than this is one cell; cells shrink from there
# A task takes the keys with one prefix. The prefixes cut cells, so their number must not follow the workers.
_TASK_DOCUMENTS, _MOST_PREFIX_BITS = 1 << 16, 8
_FLOAT_COPIES = 8  # the bytes that computing keys takes for each byte of an embedding


class TwinSearch:
    """Searches among the candidates, which it knows by their positions. `label` starts the lines of progress."""

    def __init__(self, candidates: Candidates, runner: Runner, label: str, threshold: float, words: float) -> None:
        self._runner, self._label, self._store = runner, label, candidates.store
        self._count = count = len(candidates.rows)
        self._frozen = candidates.frozen
        cell_size, batch_bytes = max(_CELL_SIZE, _EXACT_PAIRS // count), runner.sizes.run_bytes
        self._search = Search(candidates.features, threshold, words, cell_size, batch_bytes)
        self._batch_rows = max(batch_bytes // (_FLOAT_COPIES * mapped(candidates.features).strides[0]), 1)
        self._keys: Entry | None = None
        self._twins, self._has_vector = np.full(count, NO_TWIN, np.int32), np.zeros(count, bool)

    def run(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the documents to remove, the twin of each, and their cosines."""
        same_side, missed = 1 - math.acos(self._search.threshold) / math.pi, 1.0
        for table in range(_MOST_ROUNDS):
            if table % _TABLES_AT_ONCE == 0:
                keys = self._write_keys(range(table, table + _TABLES_AT_ONCE))
            depth = self._remove_duplicates(keys.path / str(table), keeps_twins=missed <= _SETTLING)
            self._follow_removed_twins()
            if (missed := missed * (1 - same_side**depth)) <= _MISSED:
                break
        else:
            self._runner.observer.warn(
                f"{self._label}: at this low threshold, about {missed:.0%} of the pairs just over it were not found"
            )
        removed = np.flatnonzero(self._twins != NO_TWIN)
        return removed, self._twins[removed], self._cosines(removed, self._twins[removed])

    def _write_keys(self, tables: range) -> Entry:
        """Store every document's key in a file for each of these tables, in the place of the last tables' keys."""
        delete_entries(filter(None, [self._keys]))
        self._keys = self._store.entry(Shared, "keys", tables.start)
        starts = range(0, self._count, self._batch_rows)
        tasks = [(self._search, slice(start, start + self._batch_rows), tables) for start in starts]
        with self._keys.create() as draft, ExitStack() as closing:
            files = [closing.enter_context((draft.path / str(table)).open("wb")) for table in tables]
            for task, (keys, has_vector) in self._runner.as_done(f"{self._label}: hashing", keys_of, tasks):
                self._has_vector[tasks[task][1]] = has_vector
                for file, table_keys in zip(files, keys, strict=True):
                    file.seek(starts[task] * keys.itemsize)
                    file.write(table_keys)
        return self._keys

    def _remove_duplicates(self, keys: Path, keeps_twins: bool) -> float:
        """Give twins to the duplicates in the cells of one table's keys. Return the mean depth of a survivor's cell."""
        bits = min((self._count // _TASK_DOCUMENTS).bit_length(), _MOST_PREFIX_BITS)
        searched = depth = 0
        with shared(self._store, self._roles(keeps_twins)) as roles:
            tasks = [(self._search, keys, roles.path / "array.npy", prefix, bits) for prefix in range(1 << bits)]
            for _, matches in self._runner.as_done(f"{self._label}: comparing", find_matches, tasks):
                self._twins[matches.documents] = matches.twins
                searched, depth = searched + matches.searched, depth + matches.depth
        return depth / max(searched, 1)

    def _roles(self, keeps_twins: bool) -> np.ndarray:
        roles = np.full(self._count, FREE, np.uint8)
        roles[: self._frozen] = FIXED
        if keeps_twins:
            roles[self._twins[self._twins != NO_TWIN]] = FIXED
        roles[~self._has_vector | (self._twins != NO_TWIN)] = ABSENT
        return roles

    def _follow_removed_twins(self) -> None:
        """Give a document whose twin was just removed that one's twin, if they match, or else let it survive again."""
        twins = self._twins
        orphans = np.flatnonzero((twins != NO_TWIN) & (twins != NO_TWIN)[twins])
        heirs = twins[twins[orphans]]
        twins[orphans] = np.where(np.isnan(self._cosines(orphans, heirs)), NO_TWIN, heirs)

    def _cosines(self, documents: np.ndarray, twins: np.ndarray) -> np.ndarray:
        batches = [slice(start, start + self._batch_rows) for start in range(0, len(documents), self._batch_rows)]
        tasks = [(self._search, documents[batch], twins[batch]) for batch in batches]
        return np.concatenate([np.empty(0), *self._runner.run(f"{self._label}: comparing", cosines_of_matches, tasks)])
