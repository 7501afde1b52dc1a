"""Finds exact matches between texts, as read and as cleaned, solutions and origins. All share one key space."""

from functools import partial
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.greedy import first_holders
from corpus_assets.kernels.keys import first_equal, repeated
from corpus_assets.runtime.key_ranges import KeyedRows, as_rows, by_key_range
from corpus_assets.stages.clean.cleaned_text import KEY_KINDS, CleanedText
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.preference import Preference

TEXT, SOLUTION, PARENT, READ = range(len(KEY_KINDS))
_KIND_SHIFT = 32  # a use of a key is one number: its kind, its document, and a bit for a long text


class SharedKeys(NamedTuple):
    """Has a row for each use of a key that is used more than once, by kind and then document."""

    document: np.ndarray
    key: np.ndarray  # numbered from 0
    kind: np.ndarray
    long: np.ndarray  # whether its text is long enough to link families

    def where(self, rows: np.ndarray) -> "SharedKeys":
        return SharedKeys(*(column[rows] for column in self))

    @property
    def is_text(self) -> np.ndarray:
        """Tell which rows are a document's own text, as read or as cleaned."""
        return (self.kind == TEXT) | (self.kind == READ)


def shared_keys(context: Context, corpus: Corpus, link_min_chars: int) -> SharedKeys:
    """Find the keys that several documents use. The workers compare all keys by range, and return only those."""
    inputs = [
        KeyedRows(partial(_uses, block.text, kind, rows.start, link_min_chars), block.count)
        for kind, name in enumerate(KEY_KINDS)
        for block, rows in corpus.ranges()
        if block.text.has(f"{name}_digest")
    ]
    parts, count = [(np.empty(0, np.int64), np.empty(0, np.int32))], 0
    for _, (uses, numbers) in by_key_range(context, context.store, "Finding exact copies", inputs, _shared_uses):
        parts.append((uses, numbers + count))
        count += int(numbers.max(initial=-1)) + 1
    uses, numbers = map(np.concatenate, zip(*parts, strict=True))
    del parts
    numbers = numbers[np.argsort(uses)]
    uses.sort()
    low = uses.astype(np.uint32)
    return SharedKeys((low >> 1).view(np.int32), numbers, (uses >> _KIND_SHIFT).astype(np.uint8), low & 1 == 1)


def _uses(text: CleanedText, kind: int, first: int, link_min_chars: int) -> np.ndarray:
    """Return the digest and the use of each of a block's keys of one kind."""
    characters = text.mapped(f"{KEY_KINDS[kind]}_chars")
    rows = np.flatnonzero(characters)
    uses = kind << _KIND_SHIFT | (rows + first) << 1 | (characters[rows] >= link_min_chars)
    return as_rows(*text.mapped(f"{KEY_KINDS[kind]}_digest")[rows].T, uses)


def _shared_uses(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the uses of the keys that have several, and for each its key's number among those."""
    first = first_equal(rows[:, :2])
    wanted = repeated(first)
    return rows[wanted, 2].view(np.int64), np.unique(first[wanted], return_inverse=True)[1].astype(np.int32)


def exact_copies(
    keys: SharedKeys, first_record: int, preference: Preference
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the documents to remove, the kept twin of each, and whether the two have the same text."""
    keys = keys.where(keys.kind != PARENT)
    documents, row = np.unique(keys.document, return_inverse=True)
    held = np.full((len(documents), len(KEY_KINDS)), -1, np.int32)
    held[row, keys.kind] = keys.key
    order = preference(documents)
    documents, held = documents[order], held[order]
    fixed = int(np.count_nonzero(documents < first_record))
    twin = first_holders(np.ascontiguousarray(held[:, [SOLUTION, READ, TEXT]]), int(keys.key.max(initial=0)) + 1, fixed)
    copies = np.flatnonzero(twin >= 0)
    same_text = (held[copies, TEXT] >= 0) & (held[copies, TEXT] == held[twin[copies], TEXT])
    return documents[copies], documents[twin[copies]], same_text


def exact_links(keys: SharedKeys) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs that tie each long key's users to its first user, and the kind of each tie."""
    keys = keys.where(keys.long)
    first = first_equal(keys.key.astype(np.int64))
    rows = np.flatnonzero(keys.document != keys.document[first])
    kinds = np.where(keys.is_text, np.uint8(TEXT), keys.kind)
    return np.stack([keys.document[first[rows]], keys.document[rows]], axis=1), kinds[rows]
