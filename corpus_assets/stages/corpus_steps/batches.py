"""Reads one block as the batches that a corpus step is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.blocks import Block
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.corpus_steps.features import Features
from corpus_assets.stages.corpus_steps.survivors import ColumnEntry, Outcome, merged_columns
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.ingest.columns import conformed
from corpus_assets.steps.corpus_protocol import TOKENS
from corpus_assets.steps.feature_protocol import FEATURES
from corpus_assets.steps.protocol import ROW, TEXT

_ROWS_WITHOUT_TEXT = 1 << 16


class RowRun(NamedTuple):
    """Holds consecutive rows of a block, and the batch of those among them that the step sees."""

    rows: slice
    texts: Ragged | None  # of all the rows, if the step reads text
    seen: np.ndarray  # the batch's rows, counted from the first of `rows`
    batch: pa.RecordBatch


@dataclass(frozen=True)
class BlockReader:
    """Holds what a worker needs to read one block for one step."""

    block: Block
    documents: slice
    text: Entry  # after the earlier passes
    column_entries: list[ColumnEntry]
    duplicates: Duplicates
    verdicts: Duplicates | Outcome
    token_counts: Outcome | None
    source_names: list[str]
    built_in: list[str]  # the built-in columns that the step reads
    stored: pa.Schema  # and the others
    sees_heldout_records: bool
    batch_bytes: int
    features: Features | None = None
    drawn: np.ndarray | None = None  # if the step gathers a sample: its rows in this block

    @property
    def reasons(self) -> np.ndarray:
        return self.verdicts.reason[self.documents]

    def seen(self) -> np.ndarray:
        """Tell which rows the step sees.

        A frozen heldout's record counts as it did in the build that held it out, though the step cannot change the
        heldout. The files of a joined heldout count while they have text of their own.
        """
        reasons, has_text = self.reasons, self.text.lengths() > 0
        seen = (reasons == Reason.KEPT) | ((reasons == Reason.FORMER_MEMBER) & has_text)
        if self.sees_heldout_records:
            seen |= (reasons == Reason.STILL_HELD_OUT) & (self.block.text.lengths() > 0)
            seen |= (reasons == Reason.JOINED) & has_text
        if self.drawn is not None:
            seen &= np.isin(np.arange(len(seen)), self.drawn)
        return seen

    def row_runs(self) -> Iterator[RowRun]:
        """Yield all rows of the block, in order."""
        seen, stored = self.seen(), merged_columns(self.column_entries, self.stored.names, self.block.count)
        stored = conformed(stored, self.stored)
        for rows, texts in self._texts():
            places = np.flatnonzero(seen[rows])
            block_rows = rows.start + places
            columns = {ROW: self.documents.start + block_rows}
            columns |= {name: self._built_in(name, block_rows) for name in self.built_in if name != TEXT}
            columns |= {name: stored[name].take(block_rows).combine_chunks() for name in stored.column_names}
            if self.features:
                matrix = self.features.matrix[block_rows]
                columns[FEATURES] = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
            if texts is not None:
                seen_texts = texts if len(places) == len(texts) else texts.take(places)
                columns[TEXT] = self._never_empty(seen_texts, block_rows).strings()
            yield RowRun(rows, texts, places, pa.record_batch(columns))

    def _texts(self) -> Iterator[tuple[slice, Ragged | None]]:
        if TEXT in self.built_in:
            for first, texts in self.text.batches(self.batch_bytes):
                yield slice(first, first + len(texts)), texts
        else:
            for first in range(0, self.block.count, _ROWS_WITHOUT_TEXT):
                yield slice(first, min(first + _ROWS_WITHOUT_TEXT, self.block.count)), None

    def _never_empty(self, texts: Ragged, rows: np.ndarray) -> Ragged:
        """Give its cleaned text to a heldout's record that has none, as when its repository is not joined again."""
        if not (empty := texts.lengths == 0).any():
            return texts
        return texts.replaced(np.flatnonzero(empty), self.block.text.take(rows[empty]))

    def _built_in(self, name: str, rows: np.ndarray) -> np.ndarray | pa.Array:
        documents = self.documents.start + rows
        if name == "source":
            return pa.array(self.source_names).take(self.block.sources(rows))
        if name == TOKENS and self.token_counts:
            return self.token_counts.length[documents]
        return self.duplicates.uid[documents] if name == "uid" else self.duplicates.cluster_sizes(documents)
