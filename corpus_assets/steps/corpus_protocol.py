"""Defines what a corpus step is: a step that looks across the documents that survive dedup.

It gathers from batches on the workers, decides over all that was gathered, and applies the decision to each batch.
A batch has `_row`, which numbers the documents in the corpus's order, and the columns that the step asks for.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.settings import Texts
from corpus_assets.steps.protocol import ROW, TEXT, BaseStep, with_columns

Rows: TypeAlias = pa.Table | pa.RecordBatch
TOKENS = "tokens"
BUILT_IN_COLUMNS = (TEXT, "source", "uid", TOKENS, "cluster_size")


class CorpusStep(BaseStep):
    """A step that adds columns, removes documents or edits them, by what it learns from the whole corpus."""

    sources: Texts | None = None
    """The sources whose documents it sees; by default, all."""

    edits: ClassVar[bool] = False  # set it if `apply` changes `text`; the step then runs before tokenizing
    # Names a gathered column of evenly spread unsigned integers. `decide` then gets one range of them at a time.
    hash_column: ClassVar[str | None] = None
    # Under `dedup.exact`, a document that the edit turns into a copy of another is removed.
    removes_new_copies: ClassVar[bool] = True
    # In a refresh, `gather` gets the frozen heldouts first and as they were released, and not their records.
    gathers_released_heldouts: ClassVar[bool] = False

    def columns(self) -> list[str]:
        """Name the columns that it reads: `text`, `source`, `uid`, `tokens`, `cluster_size`, or any that is kept."""
        return [TEXT]

    def gather(self, batch: pa.RecordBatch) -> Rows | Iterable[Rows]:
        """Return or yield what `decide` must know of a batch, as any number of rows. By default: all but `text`."""
        return batch.select([name for name in batch.schema.names if name != TEXT])

    def decide(self, gathered: pa.Table) -> Rows:
        """Return the decision, from the rows that were gathered. They come in the corpus's order.

        With `hash_column` this is called for each range, only rows with one hash are sure to be in that order, and the
        results are concatenated by rising range.
        """
        raise CorpusError("it has no method `decide`; define one")

    def apply(self, batch: pa.RecordBatch, decision: pa.Table) -> Rows:
        """Return the batch with columns added, documents left out or marked in `_removal`, or `text` edited.

        If the decision has `_row`, only the rows for this batch's documents are given, in no particular order. By
        default each document gets the other columns of its row, or nulls.
        """
        if ROW not in decision.column_names:
            raise CorpusError(f"its decision has no column {ROW}; add that, or define `apply`")
        added = [name for name in decision.column_names if name != ROW]
        if taken := [name for name in added if name in batch.schema.names]:
            raise CorpusError(f"its decision has the column {taken[0]!r}, which it was given; leave that out")
        rows = decision[ROW].combine_chunks().cast(pa.int64())
        if len(rows.unique()) < len(rows):
            raise CorpusError("its decision has several rows for one document; give one, or define `apply`")
        decided = decision.take(pc.index_in(batch[ROW], rows))
        return with_columns(batch, {name: decided[name].combine_chunks() for name in added})

    @contextmanager
    def loaded(self) -> Iterator["CorpusStep"]:
        """Yield the step whose methods a build calls. A user's step is imported here, and its errors are worded."""
        yield self
