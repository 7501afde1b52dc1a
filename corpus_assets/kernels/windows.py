"""Substring dedup hashes every fixed-length window of bytes, and cuts the marked windows out of the texts."""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import Ragged, read_only

_BYTE_CODES = read_only(scramble(np.arange(1, 513), 0x5EED).reshape(256, 2))


Windows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@kernel
def _hash_windows(
    values: np.ndarray, edges: np.ndarray, documents: np.ndarray, low: int, high: int, width: int, codes: np.ndarray
) -> Windows:
    keys, buckets = np.empty(high - low, np.uint64), np.empty(high - low, np.uint16)
    owners, offsets = np.empty(high - low, np.int32), np.empty(high - low, np.uint32)
    base, other_base = np.uint64(0xD6E8FEB86659FD93), np.uint64(0x9E3779B97F4A7C15)
    leaving = other_leaving = np.uint64(1)
    for _ in range(width - 1):
        leaving *= base
        other_leaving *= other_base
    size = 0
    for row in range(np.searchsorted(edges, low, "right") - 1, np.searchsorted(edges, high)):
        key = bucket = np.uint64(0)
        start, edge, document = max(edges[row], low), edges[row], documents[row]
        for at in range(start, min(edges[row + 1], high + width - 1)):
            key = key * base + codes[values[at], 0]
            bucket = bucket * other_base + codes[values[at], 1]
            first = at - width + 1
            if first >= start:
                keys[size], buckets[size] = key, bucket >> np.uint64(48)
                owners[size], offsets[size] = document, first - edge
                size += 1
                key -= codes[values[first], 0] * leaving
                bucket -= codes[values[first], 1] * other_leaving
    return keys[:size], buckets[:size], owners[:size], offsets[:size]


def hash_windows(texts: Ragged, documents: np.ndarray, low: int, high: int, width: int) -> Windows:
    """Hash each window of `width` bytes that lies within one text, and starts from `low` up to `high` in their values.

    Return each window's hash, its bucket, its text's number in `documents`, and its offset in that text. A second,
    independent hash gives the bucket, so equal hashes in one bucket agree on more than 64 bits.
    """
    high = min(high, len(texts.values))
    return _hash_windows(texts.values, texts.offsets, read_only(documents), low, high, width, _BYTE_CODES)


@kernel
def _mark(
    marked: np.ndarray, edges: np.ndarray, documents: np.ndarray, owners: np.ndarray, offsets: np.ndarray
) -> None:
    row = 0
    for window in range(len(owners)):
        if documents[row] != owners[window]:
            row = np.searchsorted(documents, owners[window])
        marked[edges[row] + offsets[window]] = True


def mark_windows(
    marked: np.ndarray, texts: Ragged, documents: np.ndarray, owners: np.ndarray, offsets: np.ndarray
) -> None:
    """Set in `marked` the first byte of each window. `owners` are among `documents`, the texts' sorted numbers."""
    _mark(marked, texts.offsets, read_only(documents), read_only(owners), read_only(offsets))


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
