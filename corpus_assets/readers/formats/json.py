"""JSON as people save it: a record per line, an array, records under a key, pandas' orients, or one object a file."""

import itertools
import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from corpus_assets.kernels.boundaries import json_array_cuts, json_depths
from corpus_assets.readers.content import Content, UnreadableFile
from corpus_assets.readers.detection import suffix_of
from corpus_assets.readers.fields import NOT_UTF8, lacks_field
from corpus_assets.readers.json_outline import MORE_FOLLOWS, NEVER_CLOSED, Table, Value, tables_in
from corpus_assets.readers.protocol import Division, Reader, Records, Request
from corpus_assets.readers.separators import (
    LINE,
    RawRecords,
    Read,
    read_between,
    read_range,
    spaced,
    split_records,
    too_large,
    without_blanks,
)
from corpus_assets.settings import Texts

MAX_NESTING = 200
_HEAD_BYTES = 1 << 19
_LINE_SUFFIXES = (".jsonl", ".ndjson")
_BARE_FIELD = "text"  # what a record that is just a string, or just a list, is shown as having
_NOT_JSON = "it is not JSON"
_DECODER = json.JSONDecoder(strict=False)
_ABSENT = object()


class _Form(Enum):
    LINES = auto()  # a value on each line
    ARRAY = auto()
    SEQUENCE = auto()  # objects one after another, however they are laid out
    OBJECT = auto()  # one object, which is a record or holds them


class _Values(NamedTuple):
    """Parsed records. One with a problem is None."""

    values: list[Any]
    problems: dict[int, str]


class _Rows(NamedTuple):
    """How a file's values become records."""

    bare: bool = False  # strings and lists are records too, not just objects
    keyed: bool = False  # each is spelled `"key": value`
    names: list[str] | None = None  # of a list's cells


class Json(Reader):
    suffixes = (*_LINE_SUFFIXES, ".json")
    aliases = ("jsonl", "ndjson")
    same_fields = False

    records: Texts | None = None  # the keys that the records lie under; needed only where several could be meant

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return bool(
            re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"([^"\\\n]|\\.)*"\s*:|\s*\[\s*"([^"\\\n]|\\.)*"\s*,\s*"', head)
        )

    def divisible(self, name: str) -> bool:
        return suffix_of(name) in _LINE_SUFFIXES

    def read(self, request: Request) -> Iterator[Records]:
        batches = self._records(request)
        return _judged(batches, request.fields[0]) if request.start == 0 else batches

    def _records(self, request: Request) -> Iterator[Records]:
        content, limit, size = request.content, request.max_record_bytes, request.batch_bytes
        if request.layout:
            assert request.stop is not None
            read = read_between(content.open_bytes(), request.start, request.stop)
            yield from _records_of(_children(read, request), _Rows(*json.loads(request.layout)), request)
            return
        form, rows = _form_of(content)
        if form is _Form.LINES:
            read = read_range(content.open_text(), request, LINE.find)
            yield from _records_of(split_records(read, LINE.cut, limit, size), rows, request)
        elif request.start:
            return  # no other form can be entered midway, so the first range takes all of it
        elif form is not _Form.OBJECT:
            yield from _records_of(_outer_values(content.open_text().read, form, request), rows, request)
        else:
            yield from self._records_in_object(request)

    def _records_in_object(self, request: Request) -> Iterator[Records]:
        root = _root(request.content)
        if _is_followed(root):  # the first record was longer than the head
            lines = split_records(read_between(root.stream, root.start, root.stop), LINE.cut, *_sizes(request))
            yield from _records_of(lines, _Rows(), request)
            return
        tables = self._tables(root, request)
        if not tables and root.size > request.max_record_bytes:
            yield Records(1, {}, [], {0: too_large(request.max_record_bytes)})
        elif not tables:
            read = read_between(root.stream, root.start, root.stop)
            yield from _records_of(_outer_values(read, _Form.SEQUENCE, request), _Rows(), request)
        for table in tables:
            if table.by_column:
                yield from _records_by_column(table.value, request)
            else:
                yield from _records_of(_children(_inside(table.value), request), _rows_of(table), request)

    def _tables(self, root: Value, request: Request) -> list[Table]:
        field = request.fields[0]
        if suffix_of(request.content.name) in _LINE_SUFFIXES and not self.records and root.at(field or _BARE_FIELD):
            return []  # JSON Lines with one line
        return tables_in(root, field, self.records)

    def divide(self, request: Request, size: int) -> Division | None:
        form, rows = _form_of(request.content)
        stop = request.content.stored.size
        if form is _Form.LINES:
            return Division([*range(0, stop, size), stop])
        root = _root(request.content)
        if form is _Form.SEQUENCE or _is_followed(root):
            return None
        if form is _Form.OBJECT:
            tables = self._tables(root, request)
            if len(tables) != 1 or tables[0].by_column:
                return None
            root, rows = tables[0].value, _rows_of(tables[0])
        return Division(spaced(root.cuts(), root.start + 1, root.extent[1], size), json.dumps(rows))

    @classmethod
    def draft(cls, request: Request) -> dict[str, Any]:
        if _form_of(request.content)[0] is not _Form.OBJECT or _is_followed(root := _root(request.content)):
            return {}
        paths = [table.path for table in cls()._tables(root, request) if table.path]
        return {"records": paths[0] if len(paths) == 1 else paths} if paths else {}


def _sizes(request: Request) -> tuple[int, int]:
    return request.max_record_bytes, request.batch_bytes


def _form_of(content: Content) -> tuple[_Form, _Rows]:
    """Judged by the head alone, so that every range of a file comes to the same answer."""
    head = content.open_text().read(_HEAD_BYTES)
    ended, head = len(head) < _HEAD_BYTES, head.lstrip()
    if not head.startswith((b"{", b"[")):
        return _Form.LINES, _Rows(bare=bool(re.match(rb'"([^"\\\n]|\\.)*("\s*(\n|\Z)|\\?\Z)', head)))
    is_array, first_line = head.startswith(b"["), head.partition(b"\n")[0].rstrip()
    block = np.frombuffer(head, np.uint8)
    cuts = json_array_cuts(block, np.zeros(4, np.int64))
    closers = cuts[block[cuts] | 32 == ord("}")]
    end = int(closers[0]) + 1 if len(closers) else None
    rest = head[end:].lstrip() if end else b""
    if rest and end == len(first_line):
        return _Form.LINES, _Rows(bare=is_array and rest.startswith(b"["))
    if is_array:
        return _Form.ARRAY, _Rows(bare=not re.match(rb"\[\s*\{", head))
    if rest.startswith((b"{", b",")) and _parses(head[:end]):
        return _Form.SEQUENCE, _Rows()
    # What is left is one object, or lines of which the first is broken or very long.
    later_lines = [line for line in head.split(b"\n", 8)[1:8] if line.strip()][:2]
    if rest or (not end and later_lines and all(line.startswith(b"{") and _parses(line) for line in later_lines)):
        return _Form.LINES, _Rows()
    named_lines = suffix_of(content.name) in _LINE_SUFFIXES and first_line != b"{"
    return _Form.LINES if named_lines and not (end and ended) else _Form.OBJECT, _Rows()


def _parses(text: bytes) -> bool:
    try:
        _DECODER.decode(text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True


def _root(content: Content) -> Value:
    stream = content.open_seekable(text=True)
    start = stream.tell()
    head = stream.read(_HEAD_BYTES)
    return Value(stream, start + len(head) - len(head.lstrip()), stream.seek(0, 2), head.lstrip()[:1])


def _is_followed(root: Value) -> bool:
    return bool(read_between(root.stream, root.extent[1] + 1, root.stop)(_HEAD_BYTES).strip())


def _inside(container: Value) -> Read:
    return read_between(container.stream, container.start + 1, container.extent[1])


def _rows_of(table: Table) -> _Rows:
    bare = any(child.opener != b"{" for child in table.value.sample[:1])
    return _Rows(bare, table.value.opener == b"{", table.names)


def _children(read: Read, request: Request) -> Iterator[RawRecords]:
    """Splits what lies between a container's brackets at its own commas."""
    state = np.array([1, 0, 0, 1], np.int64)

    def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        cuts = json_array_cuts(np.frombuffer(block, np.uint8), state)
        return cuts, cuts + 1, len(block)

    return split_records(read, cut, *_sizes(request))


def _outer_values(read: Read, form: _Form, request: Request) -> Iterator[RawRecords]:
    """The elements of the file's one array, or each of its objects."""
    state = np.zeros(4, np.int64)

    def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        values = np.frombuffer(block, np.uint8)
        cuts = json_array_cuts(values, state)
        if state[0] < 0 or (form is _Form.ARRAY and state[3] > 1):
            raise UnreadableFile(MORE_FOLLOWS)
        if last and state[0]:
            raise UnreadableFile(NEVER_CLOSED)
        if form is _Form.ARRAY:
            return cuts, cuts + 1, len(block)
        cuts = cuts[values[cuts] | 32 == ord("}")] + 1
        return cuts, cuts, len(block)

    return split_records(read, cut, *_sizes(request))


def _parse(batch: RawRecords, keyed: bool) -> _Values:
    """With `keyed`, each value is an object of one key."""
    rows, problems = batch
    for row in np.flatnonzero(json_depths(rows.values, rows.offsets, MAX_NESTING) > MAX_NESTING).tolist():
        problems[row] = f"it nests more than {MAX_NESTING} deep"
    data, edges = rows.values.data, rows.offsets.tolist()
    values: list[Any] = [None] * len(rows)
    for row in range(len(rows)):
        if row in problems:
            continue
        try:
            # Joining files leaves their byte-order marks between records, and cutting an array up leaves its commas.
            text = str(data[edges[row] : edges[row + 1]], "utf-8").lstrip("\ufeff, \t\r\n")
            values[row] = _DECODER.decode(f"{{{text}}}" if keyed else text or "null")
        except UnicodeDecodeError:
            problems[row] = NOT_UTF8
        except ValueError as error:
            problems[row] = f"{_NOT_JSON} ({error})"
    return _Values(values, problems)


def _records_of(batches: Iterator[RawRecords], rows: _Rows, request: Request) -> Iterator[Records]:
    for batch in without_blanks(batches):
        values, problems = _parse(batch, rows.keyed)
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


def _bare_record(value: Any, rows: _Rows, field: str) -> dict[str, Any]:
    if not rows.bare or not isinstance(value, str | list):
        return {}
    if isinstance(value, list) and rows.names:
        return dict(zip(rows.names, value, strict=False))
    # pandas' "values" has cells without names. A list of one kind of thing is paragraphs, messages or ids.
    if isinstance(value, list) and (field.isdigit() or (not field and len(set(map(type, value))) > 1)):
        return {str(number): cell for number, cell in enumerate(value)}
    return {field or _BARE_FIELD: value}


def _records_by_column(table: Value, request: Request) -> Iterator[Records]:
    """Reads the wanted columns side by side."""
    keyed = table.sample[0].opener == b"{"
    wanted = {field.partition(".")[0] for field in request.fields} | set(request.fields)
    everything = request.all_fields or not request.fields[0]
    names = [name for name in table.children if everything or name in wanted]

    def cells(name: str) -> Iterator[tuple[Any, Any, str | None, int]]:
        """Each one's key, value, problem and size."""
        for batch in without_blanks(_children(_inside(table.children[name]), request)):
            values, problems = _parse(batch, keyed)
            for row, (value, size) in enumerate(zip(values, batch.rows.lengths.tolist(), strict=True)):
                key, value = next(iter(value.items())) if keyed and value else (None, value)
                yield key, value, problems.get(row), size

    records: list[dict[str, Any]] = []
    problems: dict[int, str] = {}
    held = 0
    for row in itertools.chain(zip(*map(cells, names), strict=True), [None]):
        if row:
            keys, values, own_problems, sizes = zip(*row, strict=True)
            if len(set(keys) - {None}) > 1:
                raise UnreadableFile("its columns do not list the same rows; save it with orient='records'")
            if problem := next(filter(None, own_problems), None):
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
    return Records(len(records), columns, list(available), problems)


def _nested(value: Any, path: str) -> Any:
    """A path runs through each element of a list, and gives the list of what it finds."""
    key, _, rest = path.partition(".")
    if isinstance(value, list):
        found = [_nested(element, path) for element in value if isinstance(element, dict)]
        return [one for one in found if one is not _ABSENT] or _ABSENT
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


def _judged(batches: Iterator[Records], field: str) -> Iterator[Records]:
    """Single records may be broken or lack `field`. If all of a file's first span do, the mistake is the file's.

    A file of one record counts as that record, since a folder may have a million of them.
    """
    available, not_json = None, None
    found = not field
    first_two = list(itertools.islice(batches, 2))
    if field and [(one.count, one.problems, field in one.columns) for one in first_two] == [(1, {}, False)]:
        first_two[0].problems[0] = lacks_field(field, first_two[0].available)
    for records in itertools.chain(first_two, batches):
        found = found or field in records.columns
        if records.count > len(records.problems):
            available = records.available
        not_json = not_json or next((text for text in records.problems.values() if text.startswith("it is not")), None)
        yield records
    if available is None and not_json:
        raise UnreadableFile(f"none of its records can be read, so it is not what its name says: {not_json}")
    if available is not None and not found:
        raise UnreadableFile(lacks_field(field, available))
