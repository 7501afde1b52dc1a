"""Sorts an output's documents into their final order, with start and end tokens, so that any range can be read."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from corpus_assets.kernels.batches import batched_by_weight, chunk_edges, chunks
from corpus_assets.kernels.loss_masks import MASKED, clear_loss
from corpus_assets.kernels.ragged import Ragged, copy_rows, offsets_from
from corpus_assets.outputs.parts import Part
from corpus_assets.runtime.memory import Sizes
from corpus_assets.runtime.shuffle import ROW_BYTES, Placed, Runs, read_range, runs_in, write_runs
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.context import Context
from corpus_assets.stages.split.selection import Selection
from corpus_assets.stages.tokenize.loss_masks import has_masks, without_loss
from corpus_assets.stages.tokenize.token_ids import TokenIds
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized
from corpus_assets.stages.write.order import Order
from corpus_assets.tokenizer.vocabulary import Framing, token_dtype

CHUNK_TOKENS = 2_000_000  # fixed, since a chunk becomes a Parquet row group
_LEAST_GATHERED_BYTES = 1000  # for the average document; shorter ones share disk pages with too many others


@dataclass(frozen=True)
class Stream:
    """Reads an output's documents, or its packed rows, in their final order.

    If the release has loss masks, the values hold them too: see `kernels.loss_masks`.
    """

    order: Entry  # an Order, or a RowOrder
    read: Callable[[int, int], Ragged]  # the documents from one position up to another
    read_tokens: int

    @classmethod
    def of_runs(cls, order: Entry, entries: Iterable[Runs], read_tokens: int) -> "Stream":
        """Create a stream that reads from the sorted runs in `entries`."""
        return cls(order, partial(read_range, runs_in(entries)), read_tokens)

    def documents(self, first: int, last: int) -> Iterator[Ragged]:
        """Yield the documents from position `first` up to `last`, in chunks of about `CHUNK_TOKENS` tokens."""
        offsets = self.order.offsets[first : last + 1]
        edges = np.array(chunk_edges(offsets, CHUNK_TOKENS))
        for batch in batched_by_weight(np.diff(offsets[edges]), self.read_tokens):
            batch_edges = edges[batch.start : batch.stop + 1]
            rows = self.read(first + batch_edges[0], first + batch_edges[-1])
            yield from (rows.slice(low, high) for low, high in itertools.pairwise(batch_edges - batch_edges[0]))

    def tokens(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Yield the stream's tokens from offset `start` up to `stop`, ignoring document boundaries."""
        offsets = self.order.offsets
        first, last = int(np.searchsorted(offsets, start, "right")) - 1, int(np.searchsorted(offsets, stop))
        at = int(offsets[first])
        for rows in self.documents(first, last):
            yield rows.values[max(start - at, 0) : stop - at]
            at += len(rows.values)


def sort_documents(context: Context, data: Tokenized, selection: Selection, order: Order, parts: list[Part]) -> Stream:
    """Return a stream of the kept documents in `order`. If `parts` are given, only theirs may be read from it.

    Each block is read once, and written as runs that are sorted by position. If the documents are long and fit in the
    page cache, no runs are written: the stream gathers them from their blocks as it is read.
    """
    dtype, sizes = MASKED if data.masked else token_dtype(data.largest_id), context.sizes
    read_tokens = sizes.run_bytes // dtype.itemsize
    size = sum(tokens.info.tokens for tokens in data.tokens) * dtype.itemsize
    if _LEAST_GATHERED_BYTES * data.corpus.count <= size <= sizes.page_cache_bytes:
        return Stream(
            order, partial(_gathered, data.tokens, data.corpus.offsets, order, data.framing, dtype), read_tokens
        )
    edges = [edge for part in parts for edge in (part.first, part.last)] or [0, len(order.uid)]
    blocks = [(tokens, rows) for tokens, (_, rows) in zip(data.tokens, data.corpus.ranges(), strict=True)]
    if parts:
        blocks = [(tokens, rows) for tokens, rows in blocks if len(_places(order, edges, rows.start, rows.stop)[0])]
    weights = [tokens.info.tokens * dtype.itemsize + ROW_BYTES * (rows.stop - rows.start) for tokens, rows in blocks]
    tasks = []
    for batch in batched_by_weight(weights, min(sum(weights) / (2 * context.workers.count), sizes.run_bytes * 0.9)):
        entry = context.store.entry(Runs, order.key, edges, batch.start, batch.stop)
        tasks.append((entry, blocks[batch], selection, order, edges, data.framing, dtype, sizes))
    context.run("Sorting documents", _sort, [task for task in tasks if not task[0].ready()])
    return Stream.of_runs(order, (task[0] for task in tasks), read_tokens)


def _gathered(
    blocks: list[TokenIds], starts: np.ndarray, order: Order, framing: Framing, dtype: np.dtype, first: int, last: int
) -> Ragged:
    """Copy the documents from position `first` up to `last` out of their blocks, with start and end tokens.

    `starts` has the number of each block's first document.
    """
    documents, offsets = order.document[first:last], order.offsets[first : last + 1] - order.offsets[first]
    values, lengths = _frames(offsets, framing, dtype), np.diff(offsets) - len(framing)
    by_document = np.argsort(documents)
    edges = np.searchsorted(documents[by_document], starts)
    for number in np.flatnonzero(np.diff(edges)).tolist():
        in_block, tokens = by_document[edges[number] : edges[number + 1]], blocks[number]
        source, places = tokens.values, tokens.offsets[documents[in_block] - starts[number]]
        if source.dtype != dtype:
            taken = Ragged.from_ranges(source, places, lengths[in_block])
            source, places = taken.values.astype(dtype), taken.offsets[:-1]
        copy_rows(source, places, values, offsets[in_block] + len(framing.before), lengths[in_block])
        _apply_masks(
            values,
            offsets[in_block],
            tokens,
            documents[in_block] - starts[number],
            lengths[in_block] + len(framing),
            framing,
        )
    return Ragged(values, offsets)


def _places(order: Order, edges: list[int], first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `order.places` of a range of documents, within the ranges of positions that `edges` starts and ends."""
    places, rows = order.places(np.arange(first, last))
    wanted = np.searchsorted(edges, places, "right") % 2 == 1
    return places[wanted], rows[wanted]


def _sort(
    entry: Runs,
    blocks: list[tuple[Entry, slice]],
    selection: Selection,
    order: Order,
    edges: list[int],
    framing: Framing,
    dtype: np.dtype,
    sizes: Sizes,
) -> None:
    def batches() -> Iterator[Placed]:
        for tokens, block_rows in blocks:
            for first, bodies in tokens.batches(sizes.batch_bytes):
                start = block_rows.start + first
                places, rows = _places(order, edges, start, start + len(bodies))
                lengths = selection.length[start + rows]
                for chunk in chunks(lengths, 2 * sizes.batch_bytes):  # copies can make a batch many times larger
                    values, offsets = _framed(bodies, rows[chunk], lengths[chunk], framing, dtype)
                    _apply_masks(values, offsets[:-1], tokens, first + rows[chunk], lengths[chunk], framing)
                    yield places[chunk], Ragged(values, offsets)

    write_runs(entry, batches(), sizes.run_bytes)


def _framed(
    bodies: Ragged, rows: np.ndarray, lengths: np.ndarray, framing: Framing, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """Copy these `rows` of `bodies`, cut to their framed `lengths` and framed. Return their tokens and offsets."""
    offsets = offsets_from(lengths)
    values, source = _frames(offsets, framing, dtype), bodies.values.astype(dtype, copy=False)
    copy_rows(source, bodies.offsets[rows], values, offsets[:-1] + len(framing.before), lengths - len(framing))
    return values, offsets


def _apply_masks(
    values: np.ndarray, starts: np.ndarray, block: Entry, rows: np.ndarray, lengths: np.ndarray, framing: Framing
) -> None:
    """Put the loss masks of these rows of a block into their framed tokens, which begin at `starts` in `values`."""
    if has_masks(block):
        positions = without_loss(block, rows, lengths, framing)
        clear_loss(values, positions.values + np.repeat(starts, positions.lengths))


def _frames(offsets: np.ndarray, framing: Framing, dtype: np.dtype) -> np.ndarray:
    """Allocate a token array for documents at these offsets, with their start and end tokens filled in."""
    values = np.empty(offsets[-1], dtype)
    for place, id in enumerate(framing.before):
        values[offsets[:-1] + place] = id
    for place, id in enumerate(framing.after, -len(framing.after)):
        values[offsets[1:] + place] = id
    return values
