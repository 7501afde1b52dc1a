"""Evaluates the `where` conditions on a cleaned piece.

The verdicts are stored apart from the text, so that a new threshold does not rerun the cleaning.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.recipe.where.conditions import Condition
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.cleaned_text import COLUMNS, DETAILS, CleanedText, columns_of
from corpus_assets.stages.clean.evaluation import SHOWN_CHARS, evaluate
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.ingest.documents import read_fields
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.raw_text import is_text, text_paths
from corpus_assets.steps.protocol import ROW, TEXT


class FieldsInfo(Info):
    found: list[str]  # the names that some record has


class InputFields(Entry[FieldsInfo]):
    """Stores, as the table COLUMNS, the input fields that the recipe's SQL names and that the cleaned piece lacks."""

    kind = "fields"

    def read(self, piece: Piece, names: list[str], count: int, batch_bytes: int) -> dict[str, pa.ChunkedArray]:
        """Return these fields for all `count` records of the piece. The first call reads them from its files."""
        if names and not self.ready():
            with_retries(piece.spans[0].file, piece.source, lambda: _store_fields(self, piece, names, batch_bytes))
        return columns_of(self, names, count)


class VerdictsInfo(Info):
    unknown: list[str]  # the names that are neither a column nor a field of any record


class Verdicts(Entry[VerdictsInfo]):
    """Stores the rows that `where` filters out. The table DETAILS has each one's failed condition and its values."""

    kind = "verdicts"
    filtered_row = Column()


@dataclass(frozen=True)
class Judgement:
    """Holds a piece's `where` conditions, and the entries that store their input fields and their verdicts."""

    conditions: tuple[Condition, ...]
    fields: InputFields
    verdicts: Verdicts


def names_in(conditions: tuple[Condition, ...]) -> list[str]:
    return sorted({name for condition in conditions for name in condition.names})


def judge_piece(judgement: Judgement, piece: Piece, text: CleanedText, batch_bytes: int) -> None:
    """Evaluate the conditions on the documents that the steps kept, and store the verdicts."""
    names, fields = names_in(judgement.conditions), judgement.fields
    reads_text = {TEXT, piece.source.payload} & set(names) if not piece.source.pretokenized else set()
    unstored = [name for name in names if name not in text.info.columns and name not in reads_text]
    columns = columns_of(text, [name for name in names if name in text.info.columns], text.info.count)
    columns |= fields.read(piece, unstored, text.info.count, batch_bytes)
    unshown = reads_text | {name for name in names if is_text(name, piece.source) or text_paths(name, piece.source)}
    with judgement.verdicts.create() as draft:
        draft.append(filtered_row=np.empty(0, np.int64))
        for first, texts in text.batches(batch_bytes) if text.info.count else ():
            rows = first + np.flatnonzero(text.reason[first : first + len(texts)] == Reason.KEPT)
            batch = {ROW: rows} | {name: column.take(rows) for name, column in columns.items()}
            batch |= {name: texts.strings().take(rows - first) for name in reads_text}
            if failures := list(_failures(pa.table(batch), judgement.conditions, piece.source.name, unshown)):
                table = pa.concat_tables(failures).sort_by(ROW)
                draft.append(filtered_row=table[ROW].to_numpy())
                draft.append_table(DETAILS, table)
        draft.info = VerdictsInfo(unknown=[name for name in unstored if name not in fields.info.found])


def _store_fields(entry: InputFields, piece: Piece, names: list[str], batch_bytes: int) -> None:
    found, first = set[str](), 0
    with entry.create() as draft:
        for count, columns in read_fields(piece, names, batch_bytes):
            if columns:
                draft.append_table(COLUMNS, pa.table({ROW: np.arange(first, first + count)} | columns))
            found, first = found | columns.keys(), first + count
        draft.info = FieldsInfo(found=sorted(found))


def _failures(batch: pa.Table, conditions: tuple[Condition, ...], source: str, unshown: set[str]) -> Iterator[pa.Table]:
    """Yield a DETAILS table for each condition, with the rows that fail it and passed the earlier conditions."""
    for condition in conditions:
        if not len(batch):
            return
        holds = evaluate(condition, batch.select([ROW, *condition.names]), f"where of source {source}")
        failed, batch = batch.filter(pc.invert(holds)), batch.filter(holds)
        if len(failed):
            parts: list[object] = [f"fails {condition.written[:SHOWN_CHARS]}"]
            for name in condition.names:
                if name not in unshown and not pa.types.is_nested(failed[name].type):
                    parts += ["; " if len(parts) == 1 else ", ", f"{name} is ", _spelled(failed[name])]
            details = pc.binary_join_element_wise(*parts, pa.repeat("", len(failed)), "")
            yield pa.table({ROW: failed[ROW], "detail": details})


def _spelled(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(values.type):
        values = pc.round(values.cast(pa.float64()), 6)
    try:
        return pc.utf8_slice_codeunits(values.cast(pa.string()), 0, SHOWN_CHARS).fill_null("null")
    except pa.ArrowException:
        return pa.chunked_array([pa.repeat("no text", len(values))])
