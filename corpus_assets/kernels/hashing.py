"""Digests of rows, seeded priorities, and finding equal keys. Releases store these values: they must never change."""

import numpy as np
import xxhash

from corpus_assets.kernels.compile import kernel
from corpus_assets.kernels.ragged import Ragged, read_only


def digests(rows: Ragged) -> np.ndarray:
    """The XXH3-128 of each row, as two uint64."""
    data = rows.values.view(np.uint8).data
    edges = (rows.offsets * rows.values.itemsize).tolist()
    joined = b"".join([xxhash.xxh3_128_digest(data[a:b]) for a, b in zip(edges, edges[1:], strict=False)])
    return np.frombuffer(joined, "<u8").reshape(-1, 2).copy()


def scramble(values: np.ndarray, seed: int | np.ndarray) -> np.ndarray:
    """A seeded bijection on 64 bits (SplitMix64's finalizer). Sorting by it is a shuffle that needs no state."""
    mixed = values.astype(np.uint64)
    mixed ^= np.asarray(seed, np.uint64)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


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
    """For each 64- or 128-bit key, the position of the first one equal to it."""
    return _first_equal(read_only(keys[:, None] if keys.ndim == 1 else keys).view(np.uint64))


def positions_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each of the 64-bit keys `wanted`, its position in `known`, or -1."""
    found = first_equal(np.concatenate([known.view(np.uint64), wanted.view(np.uint64)]))[len(known) :]
    found[found >= len(known)] = -1
    return found


@kernel
def _token_sums(values: np.ndarray, offsets: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    sums = np.empty(len(offsets) - 1, np.uint32)
    for row in range(len(sums)):
        tokens = values[offsets[row] : offsets[row + 1]]
        total = np.uint32(0)
        base = np.uint32(skipped[row])
        for index in range(len(tokens)):
            term = np.uint32((np.uint32(tokens[index]) + np.uint32(1)) * np.uint32(0x9E3779B1))
            term = np.uint32(term ^ np.uint32((base + np.uint32(index)) * np.uint32(0x85EBCA6B)))
            total = np.uint32(total + np.uint32((term ^ (term >> np.uint32(15))) * np.uint32(0xC2B2AE35)))
        sums[row] = total
    return sums


def token_sums(rows: Ragged, skipped: np.ndarray | None = None) -> np.ndarray:
    """A checksum of each row's ids and their positions.

    It is a sum, so a row can be checked in parts: `skipped` says how many ids came before each part.
    """
    starts = np.zeros(len(rows), np.int64) if skipped is None else skipped.astype(np.int64)
    values = rows.values.view(np.uint32) if rows.values.dtype == np.int32 else rows.values
    return _token_sums(values, rows.offsets, starts)
