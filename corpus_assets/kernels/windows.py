"""Substring dedup hashes every fixed-length window of bytes, and cuts the marked windows out of the texts."""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import Ragged, offsets_from, read_only

_BYTE_CODES = read_only(scramble(np.arange(1, 513), 0x5EED).reshape(256, 2))


@kernel
def _hash_windows(
    values: np.ndarray, starts: np.ndarray, ends: np.ndarray, width: int, codes: np.ndarray, buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    total = np.maximum(ends - starts - width + 1, 0).sum()
    windows = np.empty((total, 2), np.uint64)
    bucket = np.empty(total, np.int32)
    base, other_base = np.uint64(0xD6E8FEB86659FD93), np.uint64(0x9E3779B97F4A7C15)
    leaving = other_leaving = np.uint64(1)
    for _ in range(width - 1):
        leaving *= base
        other_leaving *= other_base
    size = 0
    for row in range(len(starts)):
        key = place = np.uint64(0)
        for at in range(starts[row], ends[row]):
            key = key * base + codes[values[at], 0]
            place = place * other_base + codes[values[at], 1]
            first = at - width + 1
            if first >= starts[row]:
                windows[size, 0], windows[size, 1] = key, first
                bucket[size] = (place >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)
                size += 1
                key -= codes[values[first], 0] * leaving
                place -= codes[values[first], 1] * other_leaving
    return windows, bucket


@kernel
def _by_bucket(windows: np.ndarray, bucket: np.ndarray, places: np.ndarray) -> np.ndarray:
    ordered = np.empty_like(windows)
    for index in range(len(bucket)):
        place = places[bucket[index]]
        ordered[place, 0], ordered[place, 1] = windows[index, 0], windows[index, 1]
        places[bucket[index]] += 1
    return ordered


def bucketed_windows(
    values: np.ndarray, starts: np.ndarray, ends: np.ndarray, width: int, buckets: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hash every window of `width` bytes inside the given ranges, and group the windows into buckets.

    Return rows of (hash, position), sorted by bucket and then by position, and the buckets' offsets.

    A second, independent hash picks the bucket, so equal hashes in one bucket agree on more than 64 bits.
    """
    windows, bucket = _hash_windows(read_only(values), read_only(starts), read_only(ends), width, _BYTE_CODES, buckets)
    offsets = offsets_from(np.bincount(bucket, minlength=buckets))
    return _by_bucket(windows, bucket, offsets.copy()), offsets


@kernel
def _cut(values: np.ndarray, offsets: np.ndarray, marked: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    kept = np.empty(len(values), np.uint8)
    edges = np.zeros(len(offsets), np.int64)
    size = covered_until = 0
    for row in range(len(offsets) - 1):
        at = offsets[row]
        while at < offsets[row + 1]:
            end = at + 1
            while end < offsets[row + 1] and values[end] & 0xC0 == 0x80:
                end += 1
            covered = True
            for byte in range(at, end):
                if marked[byte]:
                    covered_until = byte + width
                covered &= byte < covered_until
            if not covered:
                for byte in range(at, end):
                    kept[size] = values[byte]
                    size += 1
            at = end
        edges[row + 1] = size
    return kept[:size], edges


def cut_windows(texts: Ragged, marked: np.ndarray, width: int) -> Ragged:
    """Remove each character that lies wholly inside windows of `width` bytes whose first byte is `marked`."""
    return Ragged(*_cut(texts.values, texts.offsets, read_only(marked), width))
