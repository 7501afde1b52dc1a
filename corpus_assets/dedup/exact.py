"""Exact matches between texts, as read and as cleaned, solutions and origins. All share one key space."""

import itertools
from typing import NamedTuple

import numpy as np

from corpus_assets.cleaning.cleaned_text import KEY_KINDS
from corpus_assets.cleaning.corpus import Block, Corpus
from corpus_assets.dedup.preference import Preference
from corpus_assets.kernels.greedy import first_holders
from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.ragged import offsets_from

TEXT, SOLUTION, PARENT, READ = range(len(KEY_KINDS))


class SharedKeys(NamedTuple):
    """A row for each use of a key that is used more than once, by kind and then document."""

    document: np.ndarray
    key: np.ndarray  # numbered from 0
    kind: np.ndarray
    long: np.ndarray  # whether its text is long enough to link families

    def where(self, rows: np.ndarray) -> "SharedKeys":
        return SharedKeys(*(column[rows] for column in self))

    @property
    def is_text(self) -> np.ndarray:
        """Which rows are a document's own text, as read or as cleaned."""
        return (self.kind == TEXT) | (self.kind == READ)


def shared_keys(corpus: Corpus, link_min_chars: int) -> SharedKeys:
    columns = [
        (kind, block, rows.start)
        for kind, name in enumerate(KEY_KINDS)
        for block, rows in corpus.ranges()
        if block.text.has(f"{name}_digest")
    ]

    def present(kind: int, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a key of this kind, and its length."""
        characters = block.text.mapped(f"{KEY_KINDS[kind]}_chars")
        return np.flatnonzero(characters), characters[characters > 0]

    edges = offsets_from([len(present(kind, block)[0]) for kind, block, _ in columns])
    digests = np.empty((edges[-1], 2), np.uint64)
    for (kind, block, _), (first, last) in zip(columns, itertools.pairwise(edges), strict=True):
        digests[first:last] = block.text.mapped(f"{KEY_KINDS[kind]}_digest")[present(kind, block)[0]]
    key = first_equal(digests)
    del digests
    repeated = np.zeros(len(key), bool)
    repeated[key[key != np.arange(len(key), dtype=np.int32)]] = True
    numbers = np.cumsum(repeated, dtype=np.int32) - 1
    parts = []
    for (kind, block, start), (first, last) in zip(columns, itertools.pairwise(edges), strict=True):
        (rows, characters), shared = present(kind, block), repeated[key[first:last]]
        documents, kinds = (rows[shared] + start).astype(np.int32), np.full(shared.sum(), kind, np.uint8)
        parts.append((documents, numbers[key[first:last][shared]], kinds, characters[shared] >= link_min_chars))
    return SharedKeys(*map(np.concatenate, zip(*parts, strict=True)))


def exact_copies(keys: SharedKeys, frozen: int, preference: Preference) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The documents to remove, the kept twin of each, and whether the two have the same text."""
    keys = keys.where(keys.kind != PARENT)
    documents, row = np.unique(keys.document, return_inverse=True)
    held = np.full((len(documents), len(KEY_KINDS)), -1, np.int32)
    held[row, keys.kind] = keys.key
    order = preference(documents)
    documents, held = documents[order], held[order]
    fixed = int(np.count_nonzero(documents < frozen))
    twin = first_holders(np.ascontiguousarray(held[:, [SOLUTION, READ, TEXT]]), int(keys.key.max(initial=0)) + 1, fixed)
    copies = np.flatnonzero(twin >= 0)
    same_text = (held[copies, TEXT] >= 0) & (held[copies, TEXT] == held[twin[copies], TEXT])
    return documents[copies], documents[twin[copies]], same_text


def exact_links(keys: SharedKeys) -> tuple[np.ndarray, np.ndarray]:
    """Pairs that tie each long key's users to its first user, and the kind of each tie."""
    keys = keys.where(keys.long)
    first = first_equal(keys.key.astype(np.int64))
    rows = np.flatnonzero(keys.document != keys.document[first])
    kinds = np.where(keys.is_text, np.uint8(TEXT), keys.kind)
    return np.stack([keys.document[first[rows]], keys.document[rows]], axis=1), kinds[rows]
