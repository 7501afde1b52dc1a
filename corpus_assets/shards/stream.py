"""The framed documents of an output, in their final order, readable by range."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from corpus_assets.context import Context
from corpus_assets.kernels.batches import batched_by_weight, chunk_edges, chunks
from corpus_assets.kernels.ragged import Ragged, copy_rows, offsets_from
from corpus_assets.mixing.selection import Selection
from corpus_assets.runtime.shuffle import ROW_BYTES, Placed, Runs, read_range, runs_in, write_runs
from corpus_assets.runtime.store import Entry
from corpus_assets.shards.order import Order
from corpus_assets.tokenizer.encoder import forget_encoders
from corpus_assets.tokenizer.vocabulary import Framing, token_dtype
from corpus_assets.tokens.tokenized_corpus import Tokenized

CHUNK_TOKENS = 2_000_000  # fixed, since a chunk becomes a Parquet row group


@dataclass(frozen=True)
class Stream:
    order: Entry  # an Order, or a RowOrder
    runs: list[str]
    read_tokens: int

    def documents(self, first: int, last: int) -> Iterator[Ragged]:
        offsets = self.order.offsets[first : last + 1]
        edges = np.array(chunk_edges(offsets, CHUNK_TOKENS))
        for batch in batched_by_weight(np.diff(offsets[edges]), self.read_tokens):
            own = edges[batch.start : batch.stop + 1]
            rows = read_range(self.runs, first + own[0], first + own[-1])
            yield from (rows.slice(low, high) for low, high in itertools.pairwise(own - own[0]))

    def tokens(self, start: int, stop: int) -> Iterator[np.ndarray]:
        offsets = self.order.offsets
        first, last = int(np.searchsorted(offsets, start, "right")) - 1, int(np.searchsorted(offsets, stop))
        at = int(offsets[first])
        for rows in self.documents(first, last):
            yield rows.values[max(start - at, 0) : stop - at]
            at += len(rows.values)


def sort_documents(context: Context, data: Tokenized, selection: Selection, order: Order) -> Stream:
    """Reads each block once, in order, and leaves runs that are sorted by position."""
    dtype = token_dtype(data.largest_id)
    blocks = [(tokens, rows) for tokens, (_, rows) in zip(data.tokens, data.corpus.ranges(), strict=True)]
    weights = [tokens.info.tokens * dtype.itemsize + ROW_BYTES * (rows.stop - rows.start) for tokens, rows in blocks]
    sizes = context.sizes
    tasks = []
    for batch in batched_by_weight(weights, min(sum(weights) / (2 * context.workers.count), sizes.run_bytes * 0.9)):
        entry = context.store.entry(Runs, order.key, batch.start, batch.stop)
        own = blocks[batch]
        tasks.append((entry, own, selection, order, data.framing, dtype, sizes.batch_bytes, sizes.run_bytes))
    context.run("Sorting documents", _sort, [task for task in tasks if not task[0].ready()])
    return Stream(order, runs_in(task[0] for task in tasks), sizes.run_bytes // dtype.itemsize)


def _sort(
    entry: Runs,
    blocks: list[tuple[Entry, slice]],
    selection: Selection,
    order: Order,
    framing: Framing,
    dtype: np.dtype,
    batch_bytes: int,
    run_bytes: int,
) -> None:
    forget_encoders()  # tokenizing is over, and encoders hold hundreds of MB

    def batches() -> Iterator[Placed]:
        for tokens, own in blocks:
            for first, bodies in tokens.batches(batch_bytes):
                start = own.start + first
                places, rows = order.places(np.arange(start, start + len(bodies)))
                lengths = selection.length[start + rows]
                for some in chunks(lengths, 2 * batch_bytes):  # copies can make a batch many times larger
                    yield places[some], _framed(bodies, rows[some], lengths[some], framing, dtype)

    write_runs(entry, batches(), run_bytes)


def _framed(bodies: Ragged, rows: np.ndarray, lengths: np.ndarray, framing: Framing, dtype: np.dtype) -> Ragged:
    offsets = offsets_from(lengths)
    values = np.empty(offsets[-1], dtype)
    source = bodies.values.astype(dtype, copy=False)
    copy_rows(source, bodies.offsets[rows], values, offsets[:-1] + len(framing.before), lengths - len(framing))
    for place, id in enumerate(framing.before):
        values[offsets[:-1] + place] = id
    for place, id in enumerate(framing.after, -len(framing.after)):
        values[offsets[1:] + place] = id
    return Ragged(values, offsets)
