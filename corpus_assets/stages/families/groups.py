"""Finds the documents that share a group, on the workers: within each block, and then between blocks by key range."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.kernels.keys import first_equal
from corpus_assets.runtime.key_ranges import KeyedRows, as_rows, by_key_range, rows_in_memory
from corpus_assets.stages.clean.blocks import Block
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.duplicates import Duplicates

_SOURCE_BITS = 16


class GroupTies(NamedTuple):
    """Holds one task's share of the ties between documents of the same group."""

    pairs: np.ndarray  # documents of one group
    openers: np.ndarray  # documents that are the first of their group in their source
    groups: int


def group_ties(context: Context, corpus: Corpus, duplicates: Duplicates) -> Iterator[GroupTies]:
    """Yield the ties within groups. A block sends on one document per group, so that any group fits in a range."""
    blocks = [(block, rows) for block, rows in corpus.ranges() if block.text.has("group")]
    batches = batched_by_weight([block.count for block, _ in blocks], rows_in_memory(context))
    inputs: dict[int, list[KeyedRows]] = {}
    tasks = [(blocks[batch], duplicates) for batch in batches]
    for number, (pairs, counts) in context.as_done("Joining groups in pieces", _within_blocks, tasks):
        counted = zip(blocks[batches[number]], counts, strict=True)
        inputs[number] = [KeyedRows(partial(_openers, *block, duplicates), count) for block, count in counted]
        yield GroupTies(pairs, np.empty(0, np.int32), 0)
    ordered = [rows for number in sorted(inputs) for rows in inputs[number]]
    yield from (ties for _, ties in by_key_range(context, context.store, "Joining groups", ordered, _ties))


def _members(block: Block, rows: slice, duplicates: Duplicates) -> np.ndarray:
    """Return a row for each document that takes part in a group: the group, and its number with its source."""
    groups = block.groups()
    is_finished = rows.start < len(duplicates.record)
    listed = np.flatnonzero((groups != 0) & (duplicates.linked[rows] | is_finished))
    # A group's top bit is always 0.
    return as_rows(groups[listed] << 1, (listed + rows.start) << _SOURCE_BITS | block.sources(listed))


def _opening(members: np.ndarray) -> np.ndarray:
    """Tell which of these rows are the first of their group and source."""
    keys = as_rows(members[:, 0], members[:, 1].astype(np.uint16))
    return first_equal(keys) == np.arange(len(members))


def _ties(members: np.ndarray) -> GroupTies:
    documents, first = (members[:, 1] >> _SOURCE_BITS).astype(np.int32), first_equal(members[:, 0])
    later = first != np.arange(len(members))
    pairs = np.stack([documents[first[later]], documents[later]], axis=1)
    return GroupTies(pairs, documents[_opening(members)], len(members) - len(pairs))


def _within_blocks(blocks: list[tuple[Block, slice]], duplicates: Duplicates) -> tuple[np.ndarray, list[int]]:
    """Return the pairs within the blocks, and how many rows each block sends on."""
    ties = [_ties(_members(*block, duplicates)) for block in blocks]
    return np.concatenate([found.pairs for found in ties]), [len(found.openers) for found in ties]


def _openers(block: Block, rows: slice, duplicates: Duplicates) -> np.ndarray:
    members = _members(block, rows, duplicates)
    return members[_opening(members)]
