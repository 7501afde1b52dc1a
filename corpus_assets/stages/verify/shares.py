"""Splits the documents into shares by key, so that a check over all documents needs memory for only one share.

Each share reads the tables again. That needs no scratch space, so a release can be verified where nothing is writable.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from corpus_assets.release.tables import kept_tables, to_numpy
from corpus_assets.release.upgrade import read_upgraded
from corpus_assets.runtime.memory import Sizes

_ROW_BYTES = 48  # what a check holds for each document of its share


class Share(NamedTuple):
    """One of `out_of` disjoint subsets of the documents, chosen by their uids or digests."""

    number: int
    out_of: int

    def holds(self, keys: np.ndarray) -> np.ndarray:
        """Return a mask of the uids or digests that belong to this share."""
        return (keys if keys.ndim == 1 else keys[:, 0]).astype(np.uint32) % np.uint32(self.out_of) == self.number

    def batches(self, files: list[Path], key: str, *others: str) -> Iterator[list[np.ndarray]]:
        """Yield, in batches, the columns `key` and `others` for the rows whose `key` belongs to this share."""
        for file in files:
            for batch in read_upgraded(file, [key, *others]):
                columns = [to_numpy(batch[name]) for name in (key, *others)]
                rows = np.flatnonzero(self.holds(columns[0]))
                yield [column[rows] for column in columns]

    def keys(self, files: list[Path], key: str) -> np.ndarray:
        """Return the values of the column `key` that belong to this share."""
        return np.concatenate([keys for (keys,) in self.batches(files, key)])


class KeptDocuments:
    """The provenance columns of one share's kept documents, sorted by uid.

    A sentinel row of zeros comes last, so that `find` returns a valid row for any uid.
    """

    def __init__(self, folder: Path, share: Share, names: list[str]) -> None:
        columns = list(zip(*share.batches(kept_tables(folder), "uid", *names), strict=True))
        uids = np.concatenate([*columns.pop(0), [np.iinfo(np.int64).max]])
        order = np.argsort(uids)
        self.uids = uids[order]
        del uids
        self.columns = {}
        for name in names:
            parts = columns.pop(0)
            self.columns[name] = np.concatenate([*parts, np.zeros(1, parts[0].dtype)])[order]

    def find(self, uids: np.ndarray) -> np.ndarray:
        """Return the row of each uid. An unknown uid gets another uid's row, so compare `self.uids` to detect it."""
        order = np.argsort(uids)  # searching in order is many times faster
        rows = np.empty(len(uids), np.int32)
        rows[order] = np.searchsorted(self.uids, uids[order])
        return rows


def shares_of(folder: Path, sizes: Sizes, removed: int) -> list[Share]:
    """Split the kept documents and so many `removed` ones into shares that each fit in a worker's memory."""
    rows = removed + sum(pq.read_metadata(file).num_rows for file in kept_tables(folder))
    count = rows * _ROW_BYTES // (4 * sizes.run_bytes) + 1
    return [Share(number, count) for number in range(count)]
