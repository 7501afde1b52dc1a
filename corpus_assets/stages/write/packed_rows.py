"""Cuts each split's stream into rows of one length, and sorts the train rows out of core."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.loss_masks import ids_of
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.parts import Group
from corpus_assets.outputs.settings import Pack
from corpus_assets.outputs.trainer_columns import lengths_in_rows
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.shuffle import Placed, Runs, write_runs
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.context import Context
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized
from corpus_assets.stages.write.fitted_rows import FittedRows
from corpus_assets.stages.write.order import Order
from corpus_assets.stages.write.row_scores import Scorer, scorer_for
from corpus_assets.stages.write.stream import Stream


def row_counts(order: Order | FittedRows, pack: Pack) -> list[tuple[Group, int, int]]:
    """Return for each split its group, its number of whole rows, and the number of those that `max_rows` keeps."""
    counts = []
    for group in order.info.groups:
        rows = (group.stop - group.start) // pack.length
        if group.split == "train" and not rows:
            raise CorpusError(f"outputs: pack.length is {pack.length:,}, but train has {group.stop:,} tokens; lower it")
        counts.append((group, rows, min(rows, pack.max_rows or rows) if group.split == "train" else rows))
    return counts


class RowOrder(Entry[Info]):
    """The stored order of the packed rows. Heldouts are packed too, but are neither sorted nor cut by `max_rows`."""

    kind = "orders"
    row = Column()  # per train row as written: its number in the stream
    position = Column()  # per row of the stream: where it is written, or -1


@dataclass(frozen=True)
class Boundaries:
    """Looks up the document boundaries inside best-fit rows."""

    fitted: FittedRows
    packed: RowOrder
    length: int

    def in_rows(self, first: int, last: int) -> Ragged:
        """Return the lengths of the fragments in each of the written rows from `first` up to `last`."""
        train = self.packed.row
        first_group = self.fitted.info.groups[0]
        left_out = first_group.stop // self.length - len(train) if first_group.split == "train" else 0
        rows = np.append(train[first:last], np.arange(max(first, len(train)), last) + left_out)
        low, high = (np.searchsorted(self.fitted.offsets, (rows + step) * self.length) for step in (0, 1))
        return Ragged.from_ranges(self.fitted.length, low, high - low)


@dataclass(frozen=True)
class PlainBoundaries:
    """Looks up the document boundaries inside plainly packed rows."""

    order: Order
    packed: RowOrder
    pack: Pack

    def in_rows(self, first: int, last: int) -> Ragged:
        """Return the lengths of the parts of documents in the written rows from `first` up to `last`, of one split."""
        for group, _, kept in row_counts(self.order, self.pack):
            if first < kept:
                rows = self.packed.row[first:last] if group.split == "train" else np.arange(first, last)
                return lengths_in_rows(self.order.offsets, group.start + rows * self.pack.length, self.pack.length)
            first, last = first - kept, last - kept
        raise IndexError(first)


def packed_entry(context: Context, order: Order | FittedRows, pack: Pack) -> RowOrder:
    return context.store.entry(RowOrder, order.key, pack)


def sort_rows(context: Context, data: Tokenized, order: Order | FittedRows, stream: Stream, pack: Pack) -> Stream:
    """Pack `stream` into rows, sort the train rows by `pack.order`, and return a stream of all splits' rows."""
    entry = packed_entry(context, order, pack)
    counts = row_counts(order, pack)
    step = max(min(stream.read_tokens // pack.length, counts[0][1] // (2 * context.workers.count)), 1)
    ranges = [
        [
            (stream, group.start + first * pack.length, min(step, rows - first), pack.length)
            for first in range(0, rows, step)
        ]
        for group, rows, _ in counts
    ]
    if not entry.ready():
        scores = _scores(context, data, pack, ranges[0]) if counts[0][0].split == "train" else np.empty(0)
        chosen = np.argsort(scores, kind="stable")[: counts[0][2]]
        position = np.full(len(scores), -1, np.int64)
        position[chosen] = np.arange(len(chosen))
        written = sum(kept for _, _, kept in counts)
        with entry.create() as draft:
            draft.append(row=chosen, position=position, offsets=np.arange(written + 1) * pack.length)
            draft.append(position=np.arange(len(chosen), written))
    tasks, first = [], 0
    for row_range in itertools.chain.from_iterable(ranges):
        tasks.append((context.store.entry(Runs, entry.key, first, row_range[2]), entry, first, *row_range))
        first += row_range[2]
    context.run("Sorting rows", _sort, [task for task in tasks if not task[0].ready()])
    return Stream.of_runs(entry, (task[0] for task in tasks), stream.read_tokens)


def _scores(context: Context, data: Tokenized, pack: Pack, ranges: list[tuple[Stream, int, int, int]]) -> np.ndarray:
    """Compute the score by which each train row is sorted. `ranges` holds the arguments of `_rows` for each task."""
    if pack.order == "randomized":
        row_count = sum(count for _, _, count, _ in ranges)
        return scramble(np.arange(row_count), stable_number(context.recipe.seed, "rows"))
    counts = None
    if "unigram" in pack.order:
        counts = np.zeros(data.largest_id + 1, np.int64)
        for _, found in context.as_done("Counting tokens", _count, [(len(counts), *row_range) for row_range in ranges]):
            counts += found
    scorer = scorer_for(pack.order, data.tokenizer, data.framing.eos, counts)
    return np.concatenate(context.run("Scoring rows", _score, [(scorer, *row_range) for row_range in ranges]))


def _rows(stream: Stream, start: int, count: int, length: int) -> Iterator[np.ndarray]:
    """Yield `count` rows of `length` tokens from the stream's offset `start`, in two-dimensional batches."""
    rest = None
    for tokens in stream.tokens(start, start + count * length):
        tokens = tokens if rest is None else np.concatenate([rest, tokens])
        whole = len(tokens) // length * length
        rest = tokens[whole:]
        yield tokens[:whole].reshape(-1, length)


def _count(size: int, *place: Any) -> np.ndarray:
    return sum((np.bincount(ids_of(rows).ravel(), minlength=size) for rows in _rows(*place)), np.zeros(size, np.int64))


def _score(scorer: Scorer, *place: Any) -> np.ndarray:
    return np.concatenate([scorer.score(ids_of(rows)) for rows in _rows(*place)])


def _sort(entry: Runs, packed: RowOrder, first: int, stream: Stream, start: int, count: int, length: int) -> None:
    def batches() -> Iterator[Placed]:
        at = first
        for rows in _rows(stream, start, count, length):
            places = packed.position[at : at + len(rows)]
            at += len(rows)
            kept = rows[places >= 0]
            yield places[places >= 0], Ragged(kept.ravel(), np.arange(len(kept) + 1) * length)

    write_runs(entry, batches(), 2 * stream.read_tokens)
