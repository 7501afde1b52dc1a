"""Finds the documents that share many shingles with given texts, from a sample of each text's shingles.

A sample is a text's smallest shingle hashes. Below the largest of them, it is the whole set, so a document's hashes
below that bound can be compared with it without bias.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, offsets_from, read_only

_MOST_OWNERS = 64  # of one hash; a shingle that more texts have is a template's, and would make the search quadratic
_FILTER_BITS_PER_HASH = 32
_ENOUGH_HITS = 4


class HashIndex(NamedTuple):
    """Maps each sampled hash to the texts that have it."""

    hashes: np.ndarray  # distinct and sorted
    edges: np.ndarray  # of each hash's texts in `owners`
    owners: np.ndarray
    bits: np.ndarray  # a bit for the low bits of each hash, so that most shingles of a document cost one read


def smallest(sets: Ragged, count: int) -> Ragged:
    """Return the first `count` hashes of each sorted set."""
    return Ragged.from_ranges(sets.values, sets.offsets[:-1], np.minimum(sets.lengths, count))


def index_hashes(samples: Ragged) -> HashIndex:
    """Index the texts' samples by hash."""
    order = np.argsort(samples.values, kind="stable")
    owners = np.repeat(np.arange(len(samples), dtype=np.int32), samples.lengths)[order]
    hashes, starts, counts = np.unique(samples.values[order], return_index=True, return_counts=True)
    listed = Ragged.from_ranges(owners, starts, np.minimum(counts, _MOST_OWNERS))
    bits = np.zeros(1 << (len(hashes) * _FILTER_BITS_PER_HASH // 8).bit_length(), np.uint8)
    np.bitwise_or.at(
        bits, hashes >> np.uint64(3) & np.uint64(len(bits) - 1), (1 << (hashes & np.uint64(7))).astype(np.uint8)
    )
    return HashIndex(hashes, listed.offsets, listed.values, bits)


@kernel
def _hits(shingles: np.ndarray, offsets: np.ndarray, hashes: np.ndarray, bits: np.ndarray) -> np.ndarray:
    hits, count = np.empty(len(shingles), np.int64), 0
    for row in range(len(offsets) - 1):
        for shingle in shingles[offsets[row] : offsets[row + 1]]:
            if bits[shingle >> np.uint64(3) & np.uint64(len(bits) - 1)] >> (shingle & np.uint64(7)) & np.uint64(1):
                place = np.searchsorted(hashes, shingle)
                if place < len(hashes) and hashes[place] == shingle:
                    hits[count] = row << 32 | place
                    count += 1
    return hits[:count]


def candidates(shingles: Ragged, index: HashIndex, sample_offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of a document and a text that share 4 indexed hashes, or a third of a smaller sample."""
    hits = np.unique(_hits(shingles.values, shingles.offsets, read_only(index.hashes), read_only(index.bits)))
    owners = Ragged(index.owners, index.edges).take(hits & 0xFFFFFFFF)
    pairs, counts = np.unique(np.repeat(hits >> 32 << 32, owners.lengths) | owners.values, return_counts=True)
    rows, texts = pairs >> 32, pairs & 0xFFFFFFFF
    enough = counts >= np.minimum((sample_offsets[texts + 1] - sample_offsets[texts]) / 3, _ENOUGH_HITS)
    return rows[enough], texts[enough]


@kernel
def _compare(
    values: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    sampled: np.ndarray,
    edges: np.ndarray,
    texts: np.ndarray,
    whole: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    shared, compared = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    for pair in range(len(rows)):
        document = values[offsets[rows[pair]] : offsets[rows[pair] + 1]]
        sample = sampled[edges[texts[pair]] : edges[texts[pair] + 1]]
        compared[pair] = len(document) if whole[pair] else np.searchsorted(document, sample[-1], "right")
        for value in sample:
            place = np.searchsorted(document, value)
            shared[pair] += place < len(document) and document[place] == value
    return shared, compared


def compare(
    sets: Ragged, rows: np.ndarray, samples: Ragged, texts: np.ndarray, whole: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count, for each pair, the hashes that a document's sorted set shares with a text's sample.

    Also count the document's hashes that the sample could hold: all of them where the sample is `whole`.
    """
    rows, texts = read_only(rows.astype(np.int64)), read_only(texts.astype(np.int64))
    return _compare(sets.values, sets.offsets, rows, samples.values, samples.offsets, texts, read_only(whole))


def no_samples() -> Ragged:
    return Ragged(np.empty(0, np.uint64), offsets_from([]))
