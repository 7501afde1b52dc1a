"""These are the row digests, token checksums and seeded priorities. Releases store them: they must never change."""

import itertools

import numpy as np
import xxhash

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged


def digests(rows: Ragged) -> np.ndarray:
    """Return the XXH3-128 digest of each row, as two uint64."""
    data = rows.values.view(np.uint8).data
    edges = (rows.offsets * rows.values.itemsize).tolist()
    joined = b"".join([xxhash.xxh3_128_digest(data[a:b]) for a, b in itertools.pairwise(edges)])
    return np.frombuffer(joined, "<u8").reshape(-1, 2).copy()


def scramble(values: np.ndarray, seed: int | np.ndarray) -> np.ndarray:
    """Hash 64-bit values with a seeded bijection (SplitMix64's finalizer). Sorting by it is a stateless shuffle."""
    mixed = values.astype(np.uint64)
    mixed ^= np.asarray(seed, np.uint64)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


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
    """Return a checksum of each row's token ids and their positions.

    The checksum is a sum, so a row can be checked in parts: `skipped` says how many ids came before each part.
    """
    starts = np.zeros(len(rows), np.int64) if skipped is None else skipped.astype(np.int64)
    values = rows.values.view(np.uint32) if rows.values.dtype == np.int32 else rows.values
    return _token_sums(values, rows.offsets, starts)
