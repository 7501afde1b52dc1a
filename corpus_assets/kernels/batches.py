"""Rows and tasks are cut into batches of about equal size here."""

import itertools

import numpy as np

from corpus_assets.kernels.ragged import offsets_from

_ROW_COST = 32  # so that a batch of very short rows stays small too


def chunk_edges(offsets: np.ndarray, size: int) -> list[int]:
    """Return the row numbers that cut rows into chunks of at most `size` values. A longer row is a chunk by itself."""
    edges, count = [0], len(offsets) - 1
    while edges[-1] < count:
        first = edges[-1]
        last = int(np.searchsorted(offsets, offsets[first] + size, "right")) - 1
        edges.append(max(min(last, first + size // _ROW_COST), first + 1))
    return edges


def chunks(lengths: np.ndarray, size: int) -> list[slice]:
    """Return slices that cut rows of these lengths into chunks of at most `size` values, as `chunk_edges` does."""
    return list(itertools.starmap(slice, itertools.pairwise(chunk_edges(offsets_from(lengths), size))))


def batched_by_weight(weights: list[int] | np.ndarray, target: float) -> list[slice]:
    """Return slices that group consecutive items into batches that each weigh about `target`."""
    batch = offsets_from(weights)[:-1] // max(int(target), 1)
    edges = [*np.flatnonzero(np.diff(batch, prepend=-1)).tolist(), len(batch)]
    return list(itertools.starmap(slice, itertools.pairwise(edges)))
