"""Scattered rows of a .npy matrix are read and written here, with only a window of the file in memory at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from corpus_assets.runtime.npy import mapped

_WINDOW_BYTES = 32_000_000


def create_rows(file: Path, shape: tuple[int, int], dtype: DTypeLike) -> None:
    """Create a matrix of zeros for `put_rows` to fill."""
    np.lib.format.open_memmap(file, "w+", dtype, shape, version=(1, 0))


def take_rows(file: Path, rows: np.ndarray) -> np.ndarray:
    """Copy these rows of the matrix, in the given order."""
    matrix = mapped(file)
    taken = np.empty((len(rows), matrix.shape[1]), matrix.dtype)
    for places in _by_window(rows, matrix.strides[0]):
        taken[places] = mapped(file)[rows[places]]
    return taken


def put_rows(file: Path, rows: np.ndarray, values: np.ndarray) -> None:
    """Write `values` to these rows of the matrix."""
    for places in _by_window(rows, values.strides[0]):
        np.lib.format.open_memmap(file, "r+")[rows[places]] = values[places]


def _by_window(rows: np.ndarray, row_bytes: int) -> Iterator[np.ndarray]:
    """Yield the positions in `rows` of those that lie in each window of the file."""
    order = np.argsort(rows)
    windows = rows[order] // max(_WINDOW_BYTES // row_bytes, 1)
    edges = [0, *(np.flatnonzero(np.diff(windows)) + 1).tolist(), len(rows)]
    return (order[start:stop] for start, stop in itertools.pairwise(edges))
