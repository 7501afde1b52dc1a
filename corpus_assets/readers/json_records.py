"""Turns parsed JSON values into batches of records with the wanted fields."""

import itertools
from collections.abc import Iterator
from typing import Any

from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.fields import REMARK, lacks_field
from corpus_assets.readers.json_forms import RecordShape
from corpus_assets.readers.json_outline import Value
from corpus_assets.readers.json_values import parse, read_inside, split_children
from corpus_assets.readers.protocol import Records, Request
from corpus_assets.readers.separators import (
    RawRecords,
    without_blanks,
)

BARE_FIELD = "text"  # what a record that is just a string, or just a list, is shown as having
_ABSENT = object()


def records_of(batches: Iterator[RawRecords], rows: RecordShape, request: Request) -> Iterator[Records]:
    """Parse batches of raw JSON values, and yield them as records with the requested fields."""
    for batch in without_blanks(batches):
        values, problems = parse(batch, rows.keyed)
        if rows.keyed:
            values = [value and next(iter(value.values())) for value in values]
        for row, value in enumerate(values):
            if not isinstance(value, dict):
                values[row] = _bare_record(value, rows, request.fields[0])
                if not values[row] and value is not None:
                    problems[row] = "it is not a JSON object"
            elif "row_idx" in value and isinstance(value.get("row"), dict):  # as the Hub's viewer wraps a row
                values[row] = value["row"] | {key: value[key] for key in value if key not in value["row"]}
                if request.fields[0] in (value.get("truncated_cells") or ()):
                    problems[row] = "the Hub's viewer cut its text short; download the data set's own files"
        yield _columns(values, problems, request)


def _bare_record(value: Any, rows: RecordShape, field: str) -> dict[str, Any]:
    if not rows.bare or not isinstance(value, str | list):
        return {}
    if isinstance(value, list) and rows.names:
        return dict(zip(rows.names, value, strict=False))
    # pandas' "values" has cells without names. A list of one kind of thing is paragraphs, messages or ids.
    if isinstance(value, list) and (field.isdigit() or (not field and len(set(map(type, value))) > 1)):
        return {str(number): cell for number, cell in enumerate(value)}
    return {field or BARE_FIELD: value}


def records_by_column(table: Value, request: Request) -> Iterator[Records]:
    """Yield the records of a column-oriented table, by reading the requested columns side by side."""
    keyed = table.sample[0].opener == b"{"
    wanted = {field.partition(".")[0] for field in request.fields} | set(request.fields)
    everything = request.all_fields or not request.fields[0]
    names = [name for name in table.children if everything or name in wanted]

    def cells(name: str) -> Iterator[tuple[Any, Any, str | None, int]]:
        """Yield the key, value, problem and size of each cell in a column."""
        for batch in without_blanks(split_children(read_inside(table.children[name]), request)):
            values, problems = parse(batch, keyed)
            for row, (value, size) in enumerate(zip(values, batch.rows.lengths.tolist(), strict=True)):
                key, value = next(iter(value.items())) if keyed and value else (None, value)
                yield key, value, problems.get(row), size

    records: list[dict[str, Any]] = []
    problems: dict[int, str] = {}
    held = 0
    for row in itertools.chain(zip(*map(cells, names), strict=True), [None]):
        if row:
            keys, values, cell_problems, sizes = zip(*row, strict=True)
            if len(set(keys) - {None}) > 1:
                raise UnreadableFile("its columns do not list the same rows; save it with orient='records'")
            if problem := next(filter(None, cell_problems), None):
                problems[len(records)] = problem
            records.append(dict(zip(names, values, strict=True)))
            held += sum(sizes)
        if not row or held >= request.batch_bytes:
            batch = _columns(records, problems, request)
            batch.available = list(table.children)
            yield batch
            records, problems, held = [], {}, 0


def _columns(records: list[dict[str, Any]], problems: dict[int, str], request: Request) -> Records:
    columns = {}
    top_level = (key for record in records for key in record) if request.all_fields else ()
    for field in dict.fromkeys([*request.fields, *top_level]):
        values = [record[field] if field in record else _nested(record, field) for record in records]
        if any(value is not _ABSENT for value in values):
            columns[field] = [None if value is _ABSENT else value for value in values]
    available = dict.fromkeys(name for record in records[:20] for name in _names(record))
    skipped = {row: problems.pop(row) for row, problem in list(problems.items()) if problem == REMARK}
    return Records(len(records), columns, list(available), problems, skipped)


def _nested(value: Any, path: str) -> Any:
    """Return the value at a dotted path, or `_ABSENT`. A path through a list gives the elements' values."""
    key, _, rest = path.partition(".")
    if isinstance(value, list):
        found = [_nested(element, path) for element in value if isinstance(element, dict)]
        return [item for item in found if item is not _ABSENT] or _ABSENT
    if not isinstance(value, dict) or key not in value:
        return _ABSENT
    return _nested(value[key], rest) if rest else value[key]


def _names(record: dict[str, Any], depth: int = 3) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth:
            yield from (f"{key}.{inner}" for inner in _names(value, depth - 1))
            continue
        yield key
        if isinstance(value, list) and value and isinstance(value[0], dict) and depth:
            yield from (f"{key}.{inner}" for inner in _names(value[0], 0))


def judged(batches: Iterator[Records], field: str) -> Iterator[Records]:
    """Pass on a file's first span, and raise UnreadableFile if all of its records are broken or lack `field`.

    A file of one record fails only as that record, since a folder may have a million such files.
    """
    available, not_json = None, None
    found = not field
    first_two = list(itertools.islice(batches, 2))
    if field and [(batch.count, batch.problems, field in batch.columns) for batch in first_two] == [(1, {}, False)]:
        first_two[0].problems[0] = lacks_field(field, first_two[0].available)
    for records in itertools.chain(first_two, batches):
        found = found or field in records.columns
        if records.count > len(records.problems) + len(records.skipped):
            available = records.available
        not_json = not_json or next((text for text in records.problems.values() if text.startswith("it is not")), None)
        yield records
    if available is None and not_json:
        raise UnreadableFile(f"none of its records can be read, so it is not what its name says: {not_json}")
    if available is not None and not found:
        raise UnreadableFile(lacks_field(field, available))
