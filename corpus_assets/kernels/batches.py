"""Cuts a run of rows or tasks into batches of about one size."""

import itertools

import numpy as np

from corpus_assets.kernels.ragged import offsets_from

_ROW_COST = 32  # so that a batch of very short rows stays small too


def chunk_edges(offsets: np.ndarray, size: int) -> list[int]:
    """Row numbers that cut the rows into chunks of at most `size` values, or one row."""
    edges, count = [0], len(offsets) - 1
    while edges[-1] < count:
        first = edges[-1]
        last = int(np.searchsorted(offsets, offsets[first] + size, "right")) - 1
        edges.append(max(min(last, first + size // _ROW_COST), first + 1))
    return edges


def chunks(lengths: np.ndarray, size: int) -> list[slice]:
    """The same chunks, of rows that are known by their lengths."""
    return list(itertools.starmap(slice, itertools.pairwise(chunk_edges(offsets_from(lengths), size))))


def batched_by_weight(weights: list[int] | np.ndarray, target: float) -> list[slice]:
    """Consecutive items, in runs that each weigh about `target`."""
    batch = offsets_from(weights)[:-1] // max(int(target), 1)
    edges = [*np.flatnonzero(np.diff(batch, prepend=-1)).tolist(), len(batch)]
    return list(itertools.starmap(slice, itertools.pairwise(edges)))
