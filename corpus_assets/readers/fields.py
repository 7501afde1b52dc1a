"""Converts a reader's columns to valid text or token ids, and records a problem for each row that fails."""

import array
import contextlib
import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.readers.arrow_values import python_values, text_values

TEXT_NAMES = ("text", "content", "code", "body", "document", "article")  # the usual names, the likeliest first
NOT_UTF8 = "it has bytes that are not valid in the source's encoding; if the file is not UTF-8, set encoding"
REMARK = "it is a comment or a Markdown fence"
_SURROGATE = re.compile("[\ud800-\udfff]")
_PARAGRAPH_BREAK = "\n\n"
_TEXT_TYPES = {pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()}


def missing_field(where: str, field: str, available: list[str]) -> CorpusError:
    """Build the error for a file that lacks a required field."""
    return CorpusError(f"{where}: {lacks_field(field, available)}")


def lacks_field(field: str, available: list[str]) -> str:
    """Return a message saying that no record has `field`, with the fields that were found."""
    shown = ", ".join(repr(name[:60]) for name in available[:30]) or "none"
    return f"no record has the field {field!r}; the fields found are {shown}; name one of them"


def as_list(column: Any) -> list[Any]:
    return column if isinstance(column, list) else python_values(_decoded(column))


def _decoded(column: Any) -> Any:
    if isinstance(column, pa.DictionaryArray):
        values = column.dictionary
        return (values.cast(pa.large_binary()) if values.type in _TEXT_TYPES else values).take(column.indices)
    return column


def as_text(column: Any, field: str, problems: dict[int, str], repaired: set[int]) -> Ragged:
    """Convert a column to valid UTF-8 texts. A list of strings is joined as paragraphs.

    Half a surrogate pair, which JSON can spell, becomes U+FFFD and is noted in `repaired`.
    """
    column = _decoded(column)
    if isinstance(column, list) and set(map(type, column)) == {str}:
        with contextlib.suppress(UnicodeEncodeError):  # what Python can encode needs no further check
            encoded = [value.encode() for value in column]
            return Ragged(np.frombuffer(b"".join(encoded), np.uint8), offsets_from(list(map(len, encoded))))
    if isinstance(column, list) or column.type not in _TEXT_TYPES:
        values = list(column) if isinstance(column, list) else text_values(column)
        for row, value in enumerate(values):
            if isinstance(value, list) and all(part is None or isinstance(part, str) for part in value):
                value = _PARAGRAPH_BREAK.join(filter(None, value))
            if isinstance(value, str):
                try:
                    values[row] = value.encode()
                except UnicodeEncodeError:
                    values[row] = _SURROGATE.sub("\ufffd", value).encode()
                    repaired.add(row)
            elif not isinstance(value, bytes):
                values[row] = None
                if value is not None and value == value:  # pandas writes a missing text as NaN
                    hint = "; for a list of messages, set chat" if isinstance(value, list) else ""
                    problems.setdefault(row, f"its field {field!r} holds a {type(value).__name__}, not text{hint}")
        column = pa.array(values, pa.large_binary())
    texts = Ragged.from_strings(column.cast(pa.large_binary()))
    invalid = np.zeros(len(texts), bool)
    for row in _invalid_rows(texts.strings(), 0):
        invalid[row] = True
        problems.setdefault(row, NOT_UTF8)
    return texts.emptied(invalid)


def _invalid_rows(strings: pa.Array, first: int) -> list[int]:
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        half = len(strings) // 2
        return _invalid_rows(strings[:half], first) + _invalid_rows(strings[half:], first + half) if half else [first]
    return []


def as_label(column: Any, field: str, problems: dict[int, str]) -> Ragged:
    """Convert a column of any type to text, so that the group 7 is the same in JSON, CSV and a column of floats."""
    column = _decoded(column)
    if isinstance(column, list) or column.type not in _TEXT_TYPES:
        column = [_label(value) for value in as_list(column)]
    return as_text(column, field, problems, set())


def _label(value: Any) -> str | bytes | None:
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, list | dict):
        return json.dumps(value, sort_keys=True, default=str) if value else None
    return value if value is None or isinstance(value, str | bytes) else str(value)


def as_ids(column: Any, field: str, largest: int, problems: dict[int, str]) -> Ragged:
    """Convert a column to rows of uint32 token ids. A row with an id outside 0 to `largest` gets a problem."""
    not_ids = f"its field {field!r} is not a flat list of integers"
    value_type = getattr(getattr(column, "type", None), "value_type", None)
    if value_type is not None and pa.types.is_integer(value_type) and not isinstance(column, pa.DictionaryArray):
        flat = column.flatten()
        rows = Ragged(flat.fill_null(0).to_numpy(), offsets_from(pc.list_value_length(column).fill_null(0).to_numpy()))
        if flat.null_count:
            nulls = np.flatnonzero(flat.is_null().to_numpy(zero_copy_only=False))
            problems.update(dict.fromkeys(np.flatnonzero(rows.sum_by_row(nulls)).tolist(), not_ids))
    else:
        rows = _ids_from_lists(column if isinstance(column, list) else column.to_pylist(), not_ids, problems)
    if len(rows.values) and (rows.values.min() < 0 or int(rows.values.max()) > largest):
        outside = np.flatnonzero((rows.values < 0) | (rows.values > largest))
        for row in np.flatnonzero(rows.sum_by_row(outside)).tolist():
            value = rows.values[outside[np.searchsorted(outside, rows.offsets[row])]]
            problems.setdefault(
                row, f"it has the id {value}, outside the 0 to {largest:,} that fit the dtype and tokenizer"
            )
    return Ragged(rows.values.astype(np.uint32, copy=False), rows.offsets)


def _ids_from_lists(values: list[Any], not_ids: str, problems: dict[int, str]) -> Ragged:
    ids = array.array("q")
    offsets = [0]
    for row, value in enumerate(values):
        try:
            if isinstance(value, str) and value:  # how CSV holds a list
                value = json.loads(value)
            if value is not None and value != "":
                if not isinstance(value, list) or bool in set(map(type, value)):
                    raise TypeError
                ids.fromlist(value)
        except (TypeError, ValueError, OverflowError, RecursionError):
            problems.setdefault(row, not_ids)
        offsets.append(len(ids))
    return Ragged(np.frombuffer(ids, np.int64), np.array(offsets))
