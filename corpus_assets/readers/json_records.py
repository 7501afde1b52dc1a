"""JSON Lines, and one JSON array of records."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from corpus_assets.kernels.boundaries import json_array_cuts, json_depths
from corpus_assets.readers.fields import NOT_UTF8, missing_field
from corpus_assets.readers.files import Records, Span, UnreadableFile, open_text
from corpus_assets.readers.separators import LINE, RawRecords, Read, open_span, split_records, without_blanks
from corpus_assets.readers.settings import Files

MAX_NESTING = 200
_DECODER = json.JSONDecoder(strict=False)
_ABSENT = object()


def read_json(span: Span, settings: Files, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    with open_text(span.file, settings) as stream:
        head = stream.peek().lstrip()
        if head.startswith(b"[") and head[1:].lstrip()[:1] in (b"{", b"]"):
            # An array cannot be entered midway, so its first span takes all of it.
            batches = _array_elements(stream.read, settings, batch_bytes) if span.start == 0 else iter(())
        elif span.whole:
            batches = split_records(stream.read, LINE.cut, settings.max_record_bytes, batch_bytes)
        else:
            batches = _lines(span, settings, batch_bytes)
        parsed = (_parse(batch, fields) for batch in without_blanks(batches))
        yield from _judged(parsed, span.file.name, fields[0]) if span.start == 0 else parsed


def _judged(batches: Iterator[Records], name: str, field: str) -> Iterator[Records]:
    """Single records may be broken or lack `field`. If all of a file's first span do, the mistake is the file's."""
    available, not_json = None, None
    found = not field
    for records in batches:
        found = found or field in records.columns
        if records.count > len(records.problems):
            available = records.available
        not_json = not_json or next((text for text in records.problems.values() if text.startswith("it is not")), None)
        yield records
    if available is None and not_json:
        raise UnreadableFile(f"none of its records can be read, so it is not what its name says: {not_json}")
    if available is not None and not found:
        raise missing_field(name, field, available)


def _lines(span: Span, settings: Files, batch_bytes: int) -> Iterator[RawRecords]:
    with open_span(span, settings, LINE.find) as read:
        yield from split_records(read, LINE.cut, settings.max_record_bytes, batch_bytes)


def _array_elements(read: Read, settings: Files, batch_bytes: int) -> Iterator[RawRecords]:
    state = np.zeros(4, np.int64)

    def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        cuts = json_array_cuts(np.frombuffer(block, np.uint8), state)
        if state[3] > 1 or state[0] < 0:
            raise UnreadableFile("more follows its JSON array; save one array, or one record per line")
        if last and state[0]:
            raise UnreadableFile("its JSON array is never closed, so it is cut short or damaged; replace it")
        return cuts, cuts + 1, len(block)

    return split_records(read, cut, settings.max_record_bytes, batch_bytes)


def _parse(batch: RawRecords, fields: list[str]) -> Records:
    rows, problems = batch
    for row in np.flatnonzero(json_depths(rows.values, rows.offsets, MAX_NESTING) > MAX_NESTING).tolist():
        problems[row] = f"it nests more than {MAX_NESTING} deep"
    data, edges = rows.values.data, rows.offsets.tolist()
    records: list[dict[str, Any]] = [{}] * len(rows)
    for row in range(len(rows)):
        if row in problems:
            continue
        try:
            # Joining files leaves their byte-order marks at the start of lines.
            record = _DECODER.decode(str(data[edges[row] : edges[row + 1]], "utf-8").removeprefix("\ufeff"))
        except UnicodeDecodeError:
            problems[row] = NOT_UTF8
        except ValueError as error:
            problems[row] = f"it is not JSON ({error}); a record is one object, on one line or in one array"
        else:
            if isinstance(record, dict):
                records[row] = record
            else:
                problems[row] = "it is not a JSON object"
    columns = {}
    for field in fields:
        values = [record[field] if field in record else _nested(record, field) for record in records]
        if values.count(_ABSENT) < len(values):
            columns[field] = [None if value is _ABSENT else value for value in values]
    available = dict.fromkeys(name for record in records[:20] for name in _names(record))
    return Records(len(rows), columns, list(available), problems)


def _nested(value: Any, field: str) -> Any:
    for key in field.split("."):
        if not isinstance(value, dict) or key not in value:
            return _ABSENT
        value = value[key]
    return value


def _names(record: dict[str, Any], depth: int = 3) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth:
            yield from (f"{key}.{inner}" for inner in _names(value, depth - 1))
        else:
            yield key
