"""Reads JSON in its usual layouts: lines, an array, records under a key, pandas' orients, or one object a file."""

import json
import re
from collections.abc import Iterator
from typing import Any

from corpus_assets.readers.detection import suffix_of
from corpus_assets.readers.json_forms import (
    LINE_SUFFIXES,
    Form,
    RecordShape,
    form_of,
    is_followed,
    past_remarks,
    root_of,
    rows_of,
)
from corpus_assets.readers.json_outline import Table, Value, tables_in
from corpus_assets.readers.json_records import BARE_FIELD, judged, records_by_column, records_of
from corpus_assets.readers.json_values import read_inside, split_children, split_outer
from corpus_assets.readers.protocol import Division, Reader, Records, Request
from corpus_assets.readers.separators import (
    LINE,
    read_between,
    read_range,
    spaced,
    split_records,
    too_large,
)
from corpus_assets.settings import Texts


class Json(Reader):
    suffixes = (*LINE_SUFFIXES, ".json")
    aliases = ("jsonl", "ndjson")
    same_fields = False
    version = 2

    records: Texts | None = None
    """The keys or dotted paths that the records lie under; needed only where several could be meant."""

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return bool(
            re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"([^"\\\n]|\\.)*"\s*:|\s*\[\s*"([^"\\\n]|\\.)*"\s*,\s*"', head)
        )

    def divisible(self, name: str) -> bool:
        return suffix_of(name) in LINE_SUFFIXES

    def read(self, request: Request) -> Iterator[Records]:
        batches = self._records(request)
        return judged(batches, request.fields[0]) if request.start == 0 else batches

    def _records(self, request: Request) -> Iterator[Records]:
        content, limit, size = request.content, request.max_record_bytes, request.batch_bytes
        if request.layout:
            assert request.stop is not None
            read = read_between(content.open_bytes(), request.start, request.stop)
            yield from records_of(split_children(read, request), RecordShape(*json.loads(request.layout)), request)
            return
        form, rows = form_of(content)
        if form is Form.LINES:
            read = read_range(content.open_text(), request, LINE.find)
            yield from records_of(split_records(read, LINE.cut, limit, size), rows, request)
        elif request.start:
            return  # no other form can be entered midway, so the first range takes all of it
        elif form is not Form.OBJECT:
            yield from records_of(split_outer(past_remarks(content.open_text()).read, form, request), rows, request)
        else:
            yield from self._records_in_object(request)

    def _records_in_object(self, request: Request) -> Iterator[Records]:
        root = root_of(request.content)
        if is_followed(root):  # the first record was longer than the head
            lines = split_records(
                read_between(root.stream, root.start, root.stop),
                LINE.cut,
                request.max_record_bytes,
                request.batch_bytes,
            )
            yield from records_of(lines, RecordShape(), request)
            return
        tables = self._tables(root, request)
        if not tables and root.size > request.max_record_bytes:
            yield Records(1, {}, [], {0: too_large(request.max_record_bytes)})
        elif not tables:
            read = read_between(root.stream, root.start, root.stop)
            yield from records_of(split_outer(read, Form.SEQUENCE, request), RecordShape(), request)
        for table in tables:
            if table.by_column:
                yield from records_by_column(table.value, request)
            else:
                yield from records_of(split_children(read_inside(table.value), request), rows_of(table), request)

    def _tables(self, root: Value, request: Request) -> list[Table]:
        field = request.fields[0]
        if suffix_of(request.content.name) in LINE_SUFFIXES and not self.records and root.at(field or BARE_FIELD):
            return []  # JSON Lines with one line
        return tables_in(root, field, self.records)

    def divide(self, request: Request, size: int) -> Division | None:
        form, rows = form_of(request.content)
        stop = request.content.stored.size
        if form is Form.LINES:
            return Division([*range(0, stop, size), stop])
        root = root_of(request.content)
        if form is Form.SEQUENCE or is_followed(root):
            return None
        if form is Form.OBJECT:
            tables = self._tables(root, request)
            if len(tables) != 1 or tables[0].by_column:
                return None
            root, rows = tables[0].value, rows_of(tables[0])
        return Division(spaced(root.cuts(), root.start + 1, root.extent[1], size), json.dumps(rows))

    @classmethod
    def draft(cls, request: Request) -> dict[str, Any]:
        if form_of(request.content)[0] is not Form.OBJECT or is_followed(root := root_of(request.content)):
            return {}
        paths = [table.path for table in cls()._tables(root, request) if table.path]
        return {"records": paths[0] if len(paths) == 1 else paths} if paths else {}
