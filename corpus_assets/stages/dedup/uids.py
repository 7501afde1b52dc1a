"""Gives each record its uid: a hash of its source's name, its file's name or its id, and its record as read.

So a uid stays when other rows or files come or go, and a record that is edited gets a new one. Records that are
equal in all of these are told apart by their order.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xxhash

from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import first_equal
from corpus_assets.release.upgrade import former_uids
from corpus_assets.runtime.key_ranges import KeyedRows, Shared, as_rows, by_key_range, shared
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.context import Context


def assign_uids(context: Context, corpus: Corpus, finished_uids: np.ndarray) -> np.ndarray:
    """Return each document's uid. The finished documents keep theirs."""
    uids = np.empty(corpus.count, np.int64)
    uids[: corpus.first_record] = finished_uids
    for block, rows, seeds, _ in _with_file_seeds(corpus):
        seeds[block.text.has_id] = _seed(block.piece.source.name)
        uids[rows] = scramble(scramble(block.text.labels, seeds), block.text.content) >> np.uint64(1)
    make_unique(context, uids, [rows for _, rows in corpus.input_ranges()])
    return uids


def format_1_uids(corpus: Corpus) -> np.ndarray:
    """Return the uid that format 1 gave each record by its row number. Other documents get -1."""
    uids = np.full(corpus.count, -1, np.int64)
    for block, rows, seeds, numbers in _with_file_seeds(corpus):
        uids[rows] = former_uids(seeds, numbers, block.text.content)
    return uids


def _seed(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())


def _with_file_seeds(corpus: Corpus) -> Iterator[tuple[InputBlock, slice, np.ndarray, np.ndarray]]:
    """Yield each block of records and its documents, with the seed of each one's file and its row there."""
    names = [f"{corpus.source_names[rows.code]}/{rows.file.lasting_name}" for rows in corpus.files]
    seeds = np.array(list(map(_seed, names)), np.uint64)
    for block, rows in corpus.input_ranges():
        files, numbers = corpus.locate(np.arange(rows.start, rows.stop))
        yield block, rows, seeds[files], numbers


def make_unique(context: Context, uids: np.ndarray, parts: list[slice]) -> None:
    """Hash each repeat of a uid in these `parts` again, with the number of equal ones before it."""
    changed = True
    while changed:
        changed = False
        with shared(context.store, uids) as stored:
            inputs = [KeyedRows(partial(_numbered, stored, rows), rows.stop - rows.start) for rows in parts]
            for _, (repeats, before) in by_key_range(context, context.store, "Comparing uids", inputs, _repeats):
                uids[repeats] = scramble(uids[repeats], scramble(before, 0)) >> np.uint64(1)
                changed |= bool(len(repeats))


def _numbered(uids: Shared, rows: slice) -> np.ndarray:
    return as_rows(uids.array[rows] << 1, np.arange(rows.start, rows.stop))  # a uid's top bit is always 0


def _repeats(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the documents whose uid an earlier one has, and for each the number of those."""
    first = first_equal(rows[:, 0])
    repeats = np.flatnonzero(first != np.arange(len(rows)))
    repeats = repeats[np.argsort(first[repeats], kind="stable")]
    return rows[repeats, 1], np.arange(1, len(repeats) + 1) - np.searchsorted(first[repeats], first[repeats])
