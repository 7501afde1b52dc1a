"""Stable sorts that need little memory besides their result. NumPy's take 16 bytes and more for each item."""

import itertools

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
    """`rows` of 32- or 64-bit numbers, in the order of their `classes` below `count`; and each class's offset."""
    offsets = offsets_from(sum_by(classes, None, count))
    words = read_only(rows[:, None] if rows.ndim == 1 else rows).view(np.uint32)
    ordered = _place(words, read_only(classes.astype(np.int32, copy=False)), offsets.copy())
    return ordered.view(rows.dtype).reshape(rows.shape), offsets


def range_of(hashes: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` equal ranges each 64-bit hash lies in."""
    return ((hashes >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.int32)


def shuffled(documents: np.ndarray, uids: np.ndarray, seed: int) -> np.ndarray:
    """`documents` in the order of their scrambled `uids`, sorted a range at a time."""
    ranges, parts = np.empty(len(documents), np.int32), list(stretches(len(documents)))
    count = min(4 * len(parts) or 1, _MOST_RANGES)
    for own in parts:
        ranges[own] = range_of(scramble(uids[documents[own]], seed), count)
    ordered, offsets = by_class(documents, ranges, count)
    del ranges
    for first, last in itertools.pairwise(offsets):
        members = ordered[first:last]
        members[:] = members[np.argsort(scramble(uids[members], seed))]
    return ordered
