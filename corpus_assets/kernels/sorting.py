"""These stable sorts need little memory besides their result. NumPy's take 16 bytes or more per item."""

import itertools
from collections.abc import Callable

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import sum_by
from corpus_assets.kernels.ragged import offsets_from, read_only
from corpus_assets.kernels.stretches import stretches

_MOST_RANGES = 4096


@kernel
def _place(words: np.ndarray, classes: np.ndarray, places: np.ndarray) -> np.ndarray:
    ordered = np.empty(words.shape, np.uint32)
    for row in range(len(classes)):
        place = places[classes[row]]
        for column in range(words.shape[1]):
            ordered[place, column] = words[row, column]
        places[classes[row]] = place + 1
    return ordered


def by_class(rows: np.ndarray, classes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort `rows` of 32- or 64-bit numbers by their `classes`, which are below `count`.

    Also return each class's offset.
    """
    offsets = offsets_from(sum_by(classes, None, count))
    words = read_only(rows[:, None] if rows.ndim == 1 else rows).view(np.uint32)
    ordered = _place(words, read_only(classes.astype(np.int32, copy=False)), offsets.copy())
    return ordered.view(rows.dtype).reshape(rows.shape), offsets


def range_of(hashes: np.ndarray, count: int) -> np.ndarray:
    """Return which of `count` equal ranges each 64-bit hash falls in."""
    return ((hashes >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.int32)


def shuffled(documents: np.ndarray, uids: np.ndarray, seed: int) -> np.ndarray:
    """Shuffle `documents` by the seeded hash of their `uids`."""
    return _by_hash(documents, lambda members: scramble(uids[members], seed), stable=False)  # the uids are distinct


def order_of(hashes: np.ndarray) -> np.ndarray:
    """Return the stable order of evenly spread 64-bit hashes as int32."""
    return _by_hash(np.arange(len(hashes), dtype=np.int32), hashes.__getitem__, stable=True)


def _by_hash(items: np.ndarray, hashes_of: Callable[[np.ndarray], np.ndarray], stable: bool) -> np.ndarray:
    """Sort `items` by their hashes, one range of hashes at a time to save memory."""
    ranges, parts = np.empty(len(items), np.int32), list(stretches(len(items)))
    count = min(4 * len(parts) or 1, _MOST_RANGES)
    for rows in parts:
        ranges[rows] = range_of(hashes_of(items[rows]), count)
    ordered, offsets = by_class(items, ranges, count)
    del ranges
    for first, last in itertools.pairwise(offsets):
        members = ordered[first:last]
        members[:] = members[np.argsort(hashes_of(members), kind="stable" if stable else None)]
    return ordered
