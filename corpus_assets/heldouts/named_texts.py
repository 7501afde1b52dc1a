"""Signs the texts of the documents that `exclude` names, also where a step has removed them and stored no text."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.heldouts.barred_texts import signatures_of
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.runner import Task, call
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.steps import run_once
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.documents import ReadSummary, read_documents
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.steps.protocol import Operator
from corpus_assets.tokenizer.chat_template import ChatFormat

# Gives the steps of a piece, and the chat format that it is read with.
Reading = Callable[[Piece], tuple[list[Operator], ChatFormat | None]]


class Named(NamedTuple):
    """Lists sorted rows of one block, each with its uid and its entry of `exclude`."""

    rows: np.ndarray
    uids: np.ndarray
    entries: pa.Array
    separator: str | None = None  # between the records that `join` merged into each
    are_files: bool = False  # of a repository

    def take(self, places: np.ndarray) -> "Named":
        return self._replace(rows=self.rows[places], uids=self.uids[places], entries=self.entries.take(places))

    def signed(self, texts: Ragged) -> pa.Table:
        return signatures_of(texts, self.uids, self.entries, self.separator, self.are_files)


def sign_named(
    context: Context, corpus: Corpus, documents: Named, reading: Reading, signed: np.ndarray
) -> list[pa.Table]:
    """Sign these documents of the corpus. One without stored text is read again, unless its uid is `signed` already."""
    tasks: list[Task] = []
    size = context.sizes.batch_bytes
    for number, rows, place in corpus.by_block(documents.rows):
        block, records = corpus.blocks[number], corpus.inputs.get(number)
        if block.pretokenized:
            continue
        # A frozen heldout's record is signed too, and an earlier release gives its whole text.
        named = Named(rows, documents.uids[place], documents.entries[place], are_files=True)
        if records:
            named = named._replace(separator=records.separator, are_files=bool(records.piece.source.repositories))
        is_stored = block.text.lengths(rows) > 0
        tasks.append((sign_stored, block.text, named.take(np.flatnonzero(is_stored)), size))
        lost = np.flatnonzero(~is_stored & (block.text.text_chars[rows] > 0) & ~np.isin(named.uids, signed))
        if records and len(lost):
            in_piece = named.take(lost)._replace(rows=block.text.record_rows(rows[lost]))
            tasks.append((_sign_from_input, records.piece, *reading(records.piece), in_piece, size))
    return [table for tables in context.run("Signing excluded texts", call, tasks) for table in tables]


def sign_stored(text: Entry, named: Named, batch_bytes: int) -> list[pa.Table]:
    """Sign rows of an entry of text."""
    return [
        named.take(np.arange(batch.start, batch.stop)).signed(text.take(named.rows[batch]))
        for batch in chunks(text.lengths(named.rows), batch_bytes)
    ]


def _sign_from_input(
    piece: Piece, steps: list[Operator], chat: ChatFormat | None, named: Named, batch_bytes: int
) -> list[pa.Table]:
    """Read records again, and sign them as the steps would have edited them if none had removed them."""

    def sign() -> list[pa.Table]:
        tables, first = [], 0
        for documents in read_documents(piece, 0, batch_bytes, ReadSummary(), chat):
            here = named.take(np.flatnonzero((named.rows >= first) & (named.rows < first + len(documents.payload))))
            rows, first = here.rows - first, first + len(documents.payload)
            if len(rows):
                texts = documents.payload.take(rows).strings()
                columns = {name: column.take(rows) for name, column in documents.columns.items()}
                for step in steps:
                    edited = run_once([step], texts, columns)
                    texts, columns = edited.texts, edited.columns
                tables.append(here.signed(Ragged.from_strings(texts)))
        return tables

    return with_retries(piece.spans[0].file, piece.source, sign)
