"""This seeded permutation is computed on demand for any position, so that resuming needs no replay."""

import hashlib

import numpy as np

_ROUNDS = 6


def permuted(positions: np.ndarray, size: int, *seeds: int) -> np.ndarray:
    """Map `positions` through a seeded permutation of `range(size)`.

    It is a Feistel network over the next power of four, applied again to any result of `size` or more.
    """
    keys = np.frombuffer(hashlib.shake_128(repr(seeds).encode()).digest(8 * _ROUNDS), "<u8")
    half = np.uint64(max(((size - 1).bit_length() + 1) // 2, 1))
    mask = (np.uint64(1) << half) - np.uint64(1)
    values = positions.astype(np.uint64)
    walking = np.arange(len(values))
    while len(walking):
        left, right = values[walking] >> half, values[walking] & mask
        for key in keys:
            mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
            left, right = right, left ^ (mixed >> np.uint64(32) & mask)
        values[walking] = left << half | right
        walking = walking[values[walking] >= size]
    return values.astype(np.int64)
