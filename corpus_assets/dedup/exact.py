"""Exact matches between texts, solutions and the texts that documents are derived from. All share one key space."""

from typing import NamedTuple

import numpy as np

from corpus_assets.cleaning.cleaned_text import KEY_KINDS
from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.kernels.greedy import first_holders
from corpus_assets.kernels.keys import first_equal

TEXT, SOLUTION, PARENT = range(3)


class SharedKeys(NamedTuple):
    """A row for each use of a key that is used more than once, by kind and then document."""

    document: np.ndarray
    key: np.ndarray  # numbered from 0
    kind: np.ndarray
    long: np.ndarray  # whether its text is long enough to link families

    def where(self, rows: np.ndarray) -> "SharedKeys":
        return SharedKeys(*(column[rows] for column in self))


def shared_keys(corpus: Corpus, link_min_chars: int) -> SharedKeys:
    columns = [
        (kind, block, rows.start)
        for kind, name in enumerate(KEY_KINDS)
        for block, rows in corpus.ranges()
        if block.text.has(f"{name}_digest")
    ]
    edges = np.cumsum([0] + [block.count for _, block, _ in columns])
    digests = np.empty((edges[-1], 2), np.uint64)
    for (kind, block, _), first in zip(columns, edges, strict=False):
        digests[first : first + block.count] = block.text.mapped(f"{KEY_KINDS[kind]}_digest")
    key = first_equal(digests)
    del digests
    repeated = np.zeros(len(key), bool)
    repeated[key[key != np.arange(len(key), dtype=np.int32)]] = True
    numbers = np.cumsum(repeated, dtype=np.int32) - 1
    parts = []
    for (kind, block, start), first in zip(columns, edges, strict=False):
        own = key[first : first + block.count]
        characters = block.text.mapped(f"{KEY_KINDS[kind]}_chars")
        rows = np.flatnonzero(repeated[own] & (characters > 0))
        documents, kinds = (rows + start).astype(np.int32), np.full(len(rows), kind, np.uint8)
        parts.append((documents, numbers[own[rows]], kinds, characters[rows] >= link_min_chars))
    return SharedKeys(*map(np.concatenate, zip(*parts, strict=True)))


def exact_copies(keys: SharedKeys) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The documents to remove, the kept twin of each, and whether the two have the same text."""
    keys = keys.where(keys.kind != PARENT)
    documents, row = np.unique(keys.document, return_inverse=True)
    held = np.full((2, len(documents)), -1, np.int32)
    held[keys.kind, row] = keys.key
    twin = first_holders(held[TEXT], held[SOLUTION], int(keys.key.max(initial=0)) + 1)
    copies = np.flatnonzero(twin >= 0)
    same_text = (held[TEXT, copies] >= 0) & (held[TEXT, copies] == held[TEXT, twin[copies]])
    return documents[copies], documents[twin[copies]], same_text


def exact_links(keys: SharedKeys) -> tuple[np.ndarray, np.ndarray]:
    """Pairs that tie each long key's users to its first user, and the kind of each tie."""
    keys = keys.where(keys.long)
    first = first_equal(keys.key.astype(np.int64))
    rows = np.flatnonzero(keys.document != keys.document[first])
    return np.stack([keys.document[first[rows]], keys.document[rows]], axis=1), keys.kind[rows]
