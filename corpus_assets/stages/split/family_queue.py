"""Queues the families that may be held out, in seeded order, with their tokens by source.

The workers sort them by range of priority, and the queue stays on disk.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from corpus_assets.kernels.greedy import Takers
from corpus_assets.kernels.hashes import scramble
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.key_ranges import KeyedRows, Shared, as_rows, by_key_range, shared
from corpus_assets.runtime.store import Column, Entry, delete_entries
from corpus_assets.stages.clean.blocks import Block
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.families.families import Families
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized


class QueuePart(Entry[Info]):
    """One stored range of the family queue. It has the columns of a `Takers`, whose `owners` are family roots."""

    sources, tokens, owners = Column(), Column(), Column()

    def takers(self) -> Takers:
        return Takers(self.offsets, self.sources, self.tokens, self.owners)


@contextmanager
def family_queue(context: Context, data: Tokenized, lengths: np.ndarray, seed: int) -> Iterator[list[QueuePart]]:
    """Sort the families by seeded priority, yield the queue's parts in order, and delete them afterwards.

    `lengths` is 0 for each document that cannot be held out.
    """
    parts, name = dict[int, QueuePart](), uuid.uuid4().hex
    try:
        with shared(context.store, lengths) as stored:
            load = partial(_documents, data.duplicates, data.families, stored, seed)
            inputs = [KeyedRows(partial(load, block, rows), block.count) for block, rows in data.corpus.ranges()]
            for number, takers in by_key_range(context, context.store, "Ordering families", inputs, _families):
                parts[number] = context.store.entry(QueuePart, name, number)
                with parts[number].create() as draft:
                    draft.append(**takers._asdict())
        yield [parts[number] for number in sorted(parts)]
    finally:
        for part in parts.values():
            delete_entries([part])


def _documents(
    duplicates: Duplicates, families: Families, stored: Shared, seed: int, block: Block, rows: slice
) -> np.ndarray:
    """Return a row for each of the block's documents that may be held out.

    A row holds the family's priority, the family's root packed with the document's source, and the document's length.
    """
    lengths = stored.array[rows]
    free = np.flatnonzero(lengths)
    roots = families.root[rows][free]
    return as_rows(
        scramble(duplicates.uid[roots], seed), roots.astype(np.int64) << 32 | block.sources(free), lengths[free]
    )


def _families(documents: np.ndarray) -> Takers:
    """Sort rows from `_documents` by priority, and sum their tokens for each family and source."""
    # Within a family, documents stay in the order of their sources.
    _, places, lengths = documents[np.argsort(documents[:, 0], kind="stable")].view(np.int64).T
    cells = np.flatnonzero(np.diff(places, prepend=-1))
    roots, sources = (places[cells] >> 32).astype(np.int32), places[cells].astype(np.int16)
    starts = np.flatnonzero(np.diff(roots, prepend=-1))
    tokens = np.add.reduceat(lengths, cells) if len(cells) else cells
    return Takers(np.append(starts, len(cells)), sources, tokens, roots[starts])
