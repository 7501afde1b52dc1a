"""Decontamination measures here what share of each benchmark item's n-grams a document holds."""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, read_only


class GramIndex(NamedTuple):
    """An inverted index of benchmark n-grams. It has one entry per n-gram and passage, sorted by n-gram."""

    grams: np.ndarray
    passages: np.ndarray
    weights: np.ndarray  # a passage's weights add up to 1
    thresholds: np.ndarray  # one per passage
    # A Bloom filter of three bits in one word, so that most n-grams of a document cost one cached read.
    filter: np.ndarray


@kernel
def _filter_bits(gram: np.uint64) -> np.uint64:
    bits = np.uint64(0)
    for shift in range(46, 64, 6):
        bits |= np.uint64(1) << (gram >> np.uint64(shift) & np.uint64(63))
    return bits


@kernel
def _filter_of(grams: np.ndarray, size: int) -> np.ndarray:
    words = np.zeros(size, np.uint64)
    for gram in grams:
        words[gram & np.uint64(size - 1)] |= _filter_bits(gram)
    return words


def index_grams(passages: Ragged, items: np.ndarray, thresholds: np.ndarray) -> GramIndex:
    """Build the weighted n-gram index of benchmark passages.

    Each row of `passages` is a set of n-grams. `items` holds each passage's benchmark item, in ascending order.
    """
    order = np.argsort(passages.values, kind="stable")
    grams = passages.values[order]
    owners = np.repeat(np.arange(len(passages), dtype=np.int32), passages.lengths)[order]
    new_gram = np.append(True, grams[1:] != grams[:-1])
    new_item = new_gram | np.append(True, items[owners[1:]] != items[owners[:-1]])
    gram_number = np.cumsum(new_gram) - 1
    # An n-gram that k items share says little about any one of them.
    weights = 1 / np.bincount(gram_number, new_item)[gram_number]
    weights /= np.bincount(owners, weights)[owners]
    words = _filter_of(grams, 1 << (len(grams) // 2).bit_length())
    return GramIndex(grams, owners, weights.astype(np.float32), thresholds, words)


@kernel
def _passing(shingles: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return the shingles that pass the Bloom filter `words`."""
    passing = np.empty(len(shingles) + 1, np.uint64)
    count = np.uint64(0)
    for gram in shingles:
        bits = _filter_bits(gram)
        passing[count] = gram
        count += np.uint64(words[gram & np.uint64(len(words) - 1)] & bits == bits)
    return passing[:count]


@kernel
def _best_covered(
    shingles: np.ndarray,
    offsets: np.ndarray,
    grams: np.ndarray,
    passages: np.ndarray,
    weights: np.ndarray,
    thresholds: np.ndarray,
    words: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    matched = np.full(len(offsets) - 1, -1, np.int32)
    coverage = np.zeros(len(matched), np.float32)
    scores = np.zeros(len(thresholds), np.float64)
    scored_in = np.full(len(thresholds), -1, np.int32)
    for row in range(len(matched)):
        counted = {-1}
        for gram in _passing(shingles[offsets[row] : offsets[row + 1]], words):
            entry = int(np.searchsorted(grams, gram))
            if entry == len(grams) or grams[entry] != gram or entry in counted:
                continue
            counted.add(entry)
            while entry < len(grams) and grams[entry] == gram:
                passage = passages[entry]
                if scored_in[passage] != row:
                    scored_in[passage], scores[passage] = row, 0.0
                scores[passage] += weights[entry]
                if scores[passage] >= thresholds[passage] - 1e-6 and scores[passage] > coverage[row]:
                    matched[row], coverage[row] = passage, scores[passage]
                entry += 1
    return matched, np.minimum(coverage, np.float32(1))


def best_covered(shingles: Ragged, index: GramIndex) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each document, the benchmark passage that it covers best, and the share that it covers.

    The passage is -1 where none reaches its threshold.
    """
    return _best_covered(shingles.values, shingles.offsets, *map(read_only, index))
