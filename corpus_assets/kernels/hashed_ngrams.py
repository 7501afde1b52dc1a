"""Hashes word unigrams and bigrams into buckets, and sums a linear model's weights over them.

Stored classifiers rely on these buckets, so they must never change.
"""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, offsets_from, read_only

BUCKET_BITS = 20
_SHIFT = np.uint64(64 - BUCKET_BITS)
_FIRST, _SECOND = np.uint64(0xD6E8FEB86659FD93), np.uint64(0xFF51AFD7ED558CCD)


@kernel
def _unigram(token: np.uint64) -> np.uint64:
    return token * _SECOND >> _SHIFT


@kernel
def _bigram(before: np.uint64, token: np.uint64) -> np.uint64:
    return before * _FIRST + token * _SECOND >> _SHIFT


@kernel
def _buckets(tokens: np.ndarray, offsets: np.ndarray, edges: np.ndarray) -> np.ndarray:
    found = np.empty(edges[-1], np.int32)
    for row in range(len(offsets) - 1):
        row_tokens, taken = tokens[offsets[row] : offsets[row + 1]], (edges[row + 1] - edges[row]) // 2
        for number in range(taken):
            at = number * len(row_tokens) // taken
            found[edges[row] + 2 * number] = _unigram(row_tokens[at])
            found[edges[row] + 2 * number + 1] = _bigram(row_tokens[at - 1] if at else np.uint64(1), row_tokens[at])
    return found


def buckets(tokens: Ragged, most_tokens: int) -> Ragged:
    """Return two buckets for each token: its own, and that of the bigram which ends with it.

    Of a row with more than `most_tokens`, that many evenly spaced tokens are taken.
    """
    edges = offsets_from(2 * np.minimum(tokens.lengths, most_tokens))
    return Ragged(_buckets(tokens.values, tokens.offsets, edges), edges)


@kernel
def _sums(tokens: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    totals, keys = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(totals)):
        total, key, before = np.int64(0), np.uint64(0), np.uint64(1)
        for token in tokens[offsets[row] : offsets[row + 1]]:
            total += np.int64(weights[_unigram(token)]) + np.int64(weights[_bigram(before, token)])
            key, before = key + token, token
        totals[row], keys[row] = total, key
    return totals, keys


def sums(tokens: Ragged, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum each row's integer `weights` over all its buckets. Also sum its tokens' hashes, which identifies the text."""
    return _sums(tokens.values, tokens.offsets, read_only(weights))
