"""Each document's uid: a hash of its source's name, its file's name or its id, and its record as read.

So a uid stays when other rows or files come or go, and a record that is edited gets a new one. Records that are
equal in all of these are told apart by their order.
"""

from collections.abc import Iterator

import numpy as np
import xxhash

from corpus_assets.cleaning.corpus import Block, Corpus
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import first_equal


def assign_uids(corpus: Corpus) -> np.ndarray:
    """One for each document. A frozen heldout has the one that it was released with."""
    uids = np.empty(corpus.count, np.int64)
    uids[: corpus.frozen] = corpus.frozen_column(lambda frozen: frozen.uid, np.int64)
    for block, rows, seeds, _ in _with_file_seeds(corpus):
        assert block.piece
        seeds[block.text.has_id] = _seed(block.piece.source.name)
        uids[rows] = scramble(scramble(block.text.labels, seeds), block.text.content) >> np.uint64(1)
    make_unique(uids[corpus.frozen :])
    return uids


def format_1_uids(corpus: Corpus) -> np.ndarray:
    """The uids that format 1 gave, by row number, to the input documents. Frozen heldouts get -1."""
    uids = np.full(corpus.count, -1, np.int64)
    for block, rows, seeds, numbers in _with_file_seeds(corpus):
        uids[rows] = scramble(scramble(numbers, seeds), block.text.content) >> np.uint64(1)
    return uids


def _seed(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())


def _with_file_seeds(corpus: Corpus) -> Iterator[tuple[Block, slice, np.ndarray, np.ndarray]]:
    """Each input block and its documents, with the seed of each one's file and its row there."""
    names = [f"{corpus.source_names[rows.code]}/{rows.file.lasting_name}" for rows in corpus.files]
    seeds = np.array(list(map(_seed, names)), np.uint64)
    for block, rows in corpus.ranges():
        if block.piece:
            files, numbers = corpus.locate(np.arange(rows.start, rows.stop))
            yield block, rows, seeds[files], numbers


def make_unique(uids: np.ndarray) -> None:
    """Hashes each repeat of a uid again, with the number of equal ones before it."""
    while len(repeats := np.flatnonzero((first := first_equal(uids)) != np.arange(len(uids), dtype=np.int32))):
        repeats = repeats[np.argsort(first[repeats], kind="stable")]
        before = np.arange(1, len(repeats) + 1) - np.searchsorted(first[repeats], first[repeats])
        uids[repeats] = scramble(uids[repeats], scramble(before, 0)) >> np.uint64(1)
