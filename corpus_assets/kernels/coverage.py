"""How much of each benchmark item's n-grams a document holds."""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.compile import kernel
from corpus_assets.kernels.ragged import Ragged, read_only


class GramIndex(NamedTuple):
    """One entry per n-gram and passage, sorted by n-gram."""

    grams: np.ndarray
    passages: np.ndarray
    weights: np.ndarray  # those of a passage add up to 1
    thresholds: np.ndarray  # one per passage
    filter: np.ndarray  # a bit per hash slot, so that most n-grams of a document cost one cached read


def index_grams(passages: Ragged, items: np.ndarray, thresholds: np.ndarray) -> GramIndex:
    """`passages` are sets of n-grams, and `items` says, in rising order, which item each is a part of."""
    order = np.argsort(passages.values, kind="stable")
    grams = passages.values[order]
    owners = np.repeat(np.arange(len(passages), dtype=np.int32), passages.lengths)[order]
    new_gram = np.append(True, grams[1:] != grams[:-1])
    new_item = new_gram | np.append(True, items[owners[1:]] != items[owners[:-1]])
    gram_number = np.cumsum(new_gram) - 1
    # An n-gram that k items share says little about any one of them.
    weights = 1 / np.bincount(gram_number, new_item)[gram_number]
    weights /= np.bincount(owners, weights)[owners]
    bits = np.zeros(1 << min(max(len(grams).bit_length() + 3, 10), 28), np.uint8)
    slots = grams & np.uint64(8 * len(bits) - 1)
    np.bitwise_or.at(bits, slots >> np.uint64(3), np.uint8(1) << (slots & np.uint64(7)).astype(np.uint8))
    return GramIndex(grams, owners, weights.astype(np.float32), thresholds, bits)


@kernel
def _best_covered(
    shingles: np.ndarray,
    offsets: np.ndarray,
    grams: np.ndarray,
    passages: np.ndarray,
    weights: np.ndarray,
    thresholds: np.ndarray,
    bits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    matched = np.full(len(offsets) - 1, -1, np.int32)
    coverage = np.zeros(len(matched), np.float32)
    scores = np.zeros(len(thresholds), np.float64)
    scored_in = np.full(len(thresholds), -1, np.int32)
    mask = np.uint64(8 * len(bits) - 1)
    for row in range(len(matched)):
        counted = {-1}
        for gram in shingles[offsets[row] : offsets[row + 1]]:
            slot = gram & mask
            if not bits[slot >> np.uint64(3)] >> (slot & np.uint64(7)) & 1:
                continue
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
    """For each document, the passage that it covers best if any reaches its threshold (else -1), and how well."""
    return _best_covered(shingles.values, shingles.offsets, *map(read_only, index))
