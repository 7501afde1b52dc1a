"""Implements best-fit packing, which cuts only the documents that are longer than a row, and pads the rest.

The documents' fragments are laid out as a second, padded stream, which is then cut into rows like any other.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.loss_masks import padding_in
from corpus_assets.kernels.packing import best_fit
from corpus_assets.kernels.ragged import Ragged, copy_rows, offsets_from
from corpus_assets.outputs.parts import Group
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.shuffle import Placed, Runs, write_runs
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.context import Context
from corpus_assets.stages.write.order import Order
from corpus_assets.stages.write.stream import Stream


class Cuts(Info):
    """The numbers of a split's documents that span several rows, under best-fit and under plain packing."""

    documents: int
    plain: int


class FittedInfo(Info):
    groups: list[Group]  # a split's fragments, and its tokens with the padding
    cuts: list[Cuts]


class FittedRows(Entry[FittedInfo]):
    """The stored result of best-fit packing. `offsets` has each fragment's place in the padded stream, by position."""

    kind = "orders"
    start, length = Column(), Column()  # per position: the fragment's range in the stream of documents
    # Per fragment, in the order of the documents.
    cut_at, position = Column(), Column()


def fit_rows(context: Context, order: Order, length: int) -> FittedRows:
    """Pack each split's documents into rows of `length` tokens by best fit, unless the result is cached."""
    entry = context.store.entry(FittedRows, "best fit", order.key, length)
    if entry.ready():
        return entry
    first = tokens = 0
    with entry.create() as draft:
        draft.info = FittedInfo(groups=[], cuts=[])
        for group in order.info.groups:
            offsets = order.offsets[group.first : group.last + 1]
            starts = _fragment_starts(offsets, length)
            sizes = np.diff(starts, append=group.stop)
            longest_first, places = np.argsort(-sizes, kind="stable"), np.empty_like(starts)
            places[longest_first], rows = best_fit(sizes[longest_first], length)
            by_place, position = np.argsort(places), longest_first
            position[by_place] = np.arange(first, first + len(starts))
            draft.append(start=starts[by_place], length=sizes[by_place].astype(np.int32))
            draft.append(offsets=places[by_place] + tokens, cut_at=starts, position=position)
            last, stop = first + len(starts), tokens + rows * length
            draft.info.groups.append(Group(split=group.split, first=first, last=last, start=tokens, stop=stop))
            draft.info.cuts.append(_cuts(offsets - group.start, length))
            first, tokens = last, stop
        draft.append(offsets=np.array([tokens], np.int64))
    return entry


def _fragment_starts(offsets: np.ndarray, length: int) -> np.ndarray:
    """Return the stream offset of every fragment, cutting each document after every `length` tokens."""
    counts = -(-np.diff(offsets) // length)
    before = offsets_from(counts)
    return np.repeat(offsets[:-1] - before[:-1] * length, counts) + np.arange(before[-1]) * length


def _cuts(offsets: np.ndarray, length: int) -> Cuts:
    plain = np.count_nonzero(offsets[:-1] // length != (offsets[1:] - 1) // length)
    return Cuts(documents=int(np.count_nonzero(np.diff(offsets) > length)), plain=int(plain))


def sort_fragments(context: Context, fitted: FittedRows, stream: Stream, padding: int) -> Stream:
    """Rearrange the documents of `stream` into the padded stream that `fitted` describes."""
    offsets = stream.order.offsets
    edges = chunk_edges(offsets, max(min(stream.read_tokens, int(offsets[-1]) // (2 * context.workers.count)), 1))
    tasks = [
        (context.store.entry(Runs, fitted.key, first, last), fitted, stream, first, last, padding)
        for first, last in itertools.pairwise(edges)
    ]
    context.run("Fitting rows", _sort, [task for task in tasks if not task[0].ready()])
    return Stream.of_runs(fitted, (task[0] for task in tasks), stream.read_tokens)


def _sort(entry: Runs, fitted: FittedRows, stream: Stream, first: int, last: int, padding: int) -> None:
    """Cut the documents from position `first` up to `last` into padded fragments, and write them as sorted runs."""

    def batches() -> Iterator[Placed]:
        at = int(stream.order.offsets[first])
        for documents in stream.documents(first, last):
            fragments = slice(*np.searchsorted(fitted.cut_at, [at, at + len(documents.values)]))
            positions = fitted.position[fragments]
            offsets = offsets_from(fitted.offsets[positions + 1] - fitted.offsets[positions])
            values = np.full(offsets[-1], padding_in(documents.values, padding), documents.values.dtype)
            copy_rows(documents.values, fitted.cut_at[fragments] - at, values, offsets[:-1], fitted.length[positions])
            at += len(documents.values)
            yield positions, Ragged(values, offsets)

    write_runs(entry, batches(), 2 * stream.read_tokens)
