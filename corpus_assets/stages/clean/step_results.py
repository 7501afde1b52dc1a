"""Checks the batch that a step returns, and lines it up with the batch that the step was given."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.steps.protocol import REMOVAL, ROW, TEXT

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def aligned(result: Any, given: pa.RecordBatch, step: str, has_text: bool = True) -> pa.RecordBatch:
    """Return a step's result with a row for each that it was given: all null for a document that it left out.

    Errors start with `step`. Unless `has_text`, the result need not have the documents' text.
    """
    if isinstance(result, pa.Table):
        result = pa.record_batch([column.combine_chunks() for column in result.columns], result.schema)
    names = result.schema.names if isinstance(result, pa.RecordBatch) else []
    if ROW not in names or (has_text and (TEXT not in names or result[TEXT].type not in _TEXT_TYPES)):
        needed = f"{TEXT}, as strings, and {ROW}" if has_text else ROW
        raise CorpusError(f"{step} must give an Arrow batch that still has {needed}")
    if result[ROW].equals(given[ROW]):
        return result
    places = pc.index_in(given[ROW], result[ROW])
    if len(places) - places.null_count != len(result):
        raise CorpusError(f"{step} gave a document twice, or changed {ROW}; a step cannot add documents")
    return result.take(places)


def removals_in(result: pa.RecordBatch) -> pa.Array:
    """Return why each document of an aligned result goes: its mark, "" if it was left out, or null if it stays."""
    marks = result[REMOVAL] if REMOVAL in result.schema.names else pa.nulls(len(result))
    marks = pc.if_else(marks, "", None) if marks.type == pa.bool_() else marks.cast(pa.string())  # False is no mark
    return pc.if_else(result[ROW].is_valid(), marks, "")
