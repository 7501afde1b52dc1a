"""These functions find, match and sum by integer keys, using only a few bytes of memory per key."""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import read_only
from corpus_assets.kernels.stretches import stretches

_SCANNED_TOKENS = 256


@kernel
def _first_equal(keys: np.ndarray) -> np.ndarray:
    count = len(keys)
    size = np.uint64(count + count // 2 + 1)
    slots = np.full(count + count // 2 + 1, -1, np.int32)
    first = np.empty(count, np.int32)
    last = keys.shape[1] - 1
    for row in range(count):
        slot = ((keys[row, 0] * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) * size >> np.uint64(32)
        while True:
            other = slots[slot]
            if other < 0:
                slots[slot] = first[row] = row
                break
            if keys[other, 0] == keys[row, 0] and keys[other, last] == keys[row, last]:
                first[row] = other
                break
            slot = slot + np.uint64(1) if slot + np.uint64(1) < size else np.uint64(0)
    return first


def first_equal(keys: np.ndarray) -> np.ndarray:
    """Return, for each 64- or 128-bit key, the position of its first occurrence."""
    return _first_equal(read_only(keys[:, None] if keys.ndim == 1 else keys).view(np.uint64))


def positions_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the first position in `known` of each 64-bit key in `wanted`, or -1 if it is absent.

    Working memory is proportional to the shorter of the two arrays.
    """
    found, shorter = np.full(len(wanted), -1, np.int32), min(len(known), len(wanted))
    for known_rows in reversed(list(stretches(len(known), shorter))):
        for rows in stretches(len(wanted), shorter):
            size = known_rows.stop - known_rows.start
            first = first_equal(np.concatenate([known[known_rows].view(np.uint64), wanted[rows].view(np.uint64)]))[
                size:
            ]
            np.copyto(found[rows], first + np.int32(known_rows.start), where=first < size)
    return found


def repeated(first: np.ndarray) -> np.ndarray:
    """Return a mask of the keys that occur more than once, given the result of `first_equal`."""
    has_copy = np.zeros(len(first), bool)
    has_copy[first[first != np.arange(len(first), dtype=np.int32)]] = True
    return has_copy[first]


def where(mask: np.ndarray) -> np.ndarray:
    """Return the positions of a mask's true values as int32, without the int64 array that `np.flatnonzero` makes."""
    positions, filled = np.empty(np.count_nonzero(mask), np.int32), 0
    for rows in stretches(len(mask)):
        found = np.flatnonzero(mask[rows]) + rows.start
        positions[filled : filled + len(found)] = found
        filled += len(found)
    return positions


def look_up(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the `wanted` values that are among the sorted `keys`, and the positions of those found."""
    places = np.searchsorted(keys, wanted.astype(keys.dtype))
    found = places < len(keys)
    found[found] = keys[places[found]] == wanted[found]
    return found, places[found]


def sum_by(keys: np.ndarray, values: np.ndarray | None, size: int) -> np.ndarray:
    """Sum `values` by key as integers, or count the keys if `values` is None.

    This works in slices, since `np.bincount` would copy its whole arguments at eight bytes per item.
    """
    totals = np.zeros(size, np.int64)
    for rows in stretches(len(keys)):
        np.add.at(totals, keys[rows], 1 if values is None else values[rows].astype(np.int64))
    return totals


@kernel
def _positions_between(tokens: np.ndarray, low: int, high: int) -> np.ndarray:
    found = [np.int64(0) for _ in range(0)]  # an empty list whose type Numba can tell
    least, width = np.uint32(low), np.uint32(high - low)
    for start in range(0, len(tokens), _SCANNED_TOKENS):
        stretch, hits = tokens[start : start + _SCANNED_TOKENS], np.uint32(0)
        for index in range(len(stretch)):  # compiled to vector instructions
            hits = np.uint32(hits | np.uint32(np.uint32(np.uint32(stretch[index]) - least) <= width))
        for index in range(len(stretch) if hits else 0):
            if low <= stretch[index] <= high:
                found.append(np.int64(start + index))
    return np.array(found)


def positions_of(tokens: np.ndarray, ids: list[int]) -> np.ndarray:
    """Return the positions in `tokens` of any of `ids`.

    Control ids are mostly adjacent, so a range test first leaves few tokens to look up.
    """
    if not ids:
        return np.empty(0, np.int64)
    suspects = _positions_between(read_only(tokens), min(ids), max(ids))
    return suspects[np.isin(tokens[suspects], ids)]
