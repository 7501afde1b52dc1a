"""Divides documents into small cells by random hyperplanes, and finds the duplicates in each. This runs on workers.

A document's key has a bit for each hyperplane, which says on which side it lies. A cell is halved by the next bit until
it is small, so a dense region gets more cells, and the work for a document does not grow with the corpus.
"""

import itertools
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.vectors import NO_TWIN, compare_pairs, match_in_cells
from corpus_assets.runtime.npy import mapped
from corpus_assets.runtime.row_files import take_rows
from corpus_assets.steps.support.embeddings.embedder import vectors_in
from corpus_assets.steps.support.embeddings.quantizing import exact_products

KEY_BITS = 32
ABSENT, FREE, FIXED = range(3)  # a document's role in a round; only a free one can be removed
_LARGEST_CELL = 1 << 14  # documents with one key cannot be halved, and are cut into cells of this size
_LEAST_REACH = 256


class Search(NamedTuple):
    """Holds what all tasks of one search share."""

    embeddings: Path  # the preferred documents first
    threshold: float
    shared_words: float
    cell_size: int
    batch_bytes: int


class Matches(NamedTuple):
    documents: np.ndarray
    twins: np.ndarray
    searched: int  # documents
    depth: int  # the sum over those of the hyperplanes that made their cells


def keys_of(search: Search, rows: slice, tables: range) -> tuple[np.ndarray, np.ndarray]:
    """Return these documents' keys, with a row for each of the `tables`, and whether each has a vector."""
    vectors = vectors_in(mapped(search.embeddings)[rows])
    width = vectors.shape[1]
    bits = scramble(np.arange(tables.start * KEY_BITS * width, tables.stop * KEY_BITS * width), 2) >> np.uint64(63)
    planes = (2 * bits.astype(np.int8) - 1).reshape(-1, width)
    keys = np.packbits(exact_products(vectors, planes) > 0, axis=1).view(">u4")
    return np.ascontiguousarray(keys.T, np.uint32), np.asarray(vectors.any(axis=1))


def find_matches(search: Search, keys: Path, roles: Path, prefix: int, prefix_bits: int) -> Matches:
    """Find the duplicates among the documents that have a role, and whose keys start with the bits of `prefix`."""
    all_keys, shift = np.memmap(os.fspath(keys), np.uint32, "r"), KEY_BITS - prefix_bits
    low, high = prefix << shift, ((prefix + 1) << shift) - 1
    documents = np.flatnonzero((all_keys >= low) & (all_keys <= high) & (mapped(roles) != ABSENT))
    documents = documents[np.argsort(all_keys[documents], kind="stable")]
    starts, depths = _cells(all_keys[documents].astype(np.int64), low, prefix_bits, search.cell_size)
    edges = np.append(starts, len(documents))
    sizes = np.diff(edges)
    # Within a cell, the preferred documents must come first.
    documents = np.sort(np.repeat(np.arange(len(sizes)), sizes) << 32 | documents).astype(np.int32)
    twins = np.full(len(documents), NO_TWIN, np.int32)
    cuts = chunk_edges(edges, search.batch_bytes // mapped(search.embeddings).strides[0])
    for first, last in itertools.pairwise(cuts):
        places = slice(edges[first], edges[last])
        batch = documents[places]
        found = match_in_cells(
            take_rows(search.embeddings, batch),
            edges[first : last + 1] - edges[first],
            mapped(roles)[batch] == FIXED,
            search.threshold,
            search.shared_words,
            max(search.cell_size, _LEAST_REACH),
        )
        twins[places] = np.where(found == NO_TWIN, NO_TWIN, batch[found])
    matched = twins != NO_TWIN
    return Matches(documents[matched], twins[matched], len(documents), int(sizes @ depths))


def _cells(keys: np.ndarray, low: int, bits: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where each cell of the sorted keys starts, and its depth. All keys share the first `bits` of `low`."""
    starts, depths, lows = [], [], np.array([low], np.int64)
    for depth in range(bits, KEY_BITS + 1):
        width = 1 << (KEY_BITS - depth)
        first, last = np.searchsorted(keys, lows), np.searchsorted(keys, lows + width)
        crowded = last - first > size
        starts.append(first[~crowded & (last > first)])
        if depth == KEY_BITS:
            starts[-1] = np.concatenate(
                [
                    starts[-1],
                    *(np.arange(*run, _LARGEST_CELL) for run in zip(first[crowded], last[crowded], strict=True)),
                ]
            )
        depths.append(np.full(len(starts[-1]), depth))
        lows = np.concatenate([lows[crowded], lows[crowded] + width // 2])
    order = np.argsort(np.concatenate(starts))
    return np.concatenate(starts)[order], np.concatenate(depths)[order]


def cosines_of_matches(search: Search, documents: np.ndarray, twins: np.ndarray) -> np.ndarray:
    """Return the cosine of each document with its twin, or NaN where the two do not match."""
    cosines, shares = compare_pairs(take_rows(search.embeddings, documents), take_rows(search.embeddings, twins))
    return np.where((cosines >= search.threshold) & (shares >= search.shared_words), cosines, np.nan)
