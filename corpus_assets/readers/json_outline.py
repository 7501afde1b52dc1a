"""Finds the records inside one large JSON object by scanning for brackets, without parsing or holding the whole."""

import itertools
import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from corpus_assets.kernels.boundaries import json_array_cuts
from corpus_assets.readers.chat import message_keys
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.fields import TEXT_NAMES

NEVER_CLOSED = "its JSON is never closed, so it is cut short or damaged; replace it"
MORE_FOLLOWS = "more follows its JSON array; save one array, or one record per line"
_LISTED_CHILDREN = 500
_SAMPLED_CHILDREN = 20
_SEARCH_DEPTH = 4
_SCAN_BYTES = 1 << 18
_KEY_BYTES = 1 << 16
_LEAD = {b"{": re.compile(rb'\s*("(?:[^"\\]|\\.)*")\s*:\s*'), b"[": re.compile(rb"\s*()")}
_PARAGRAPH_NAMES = (*TEXT_NAMES, "paragraphs", "sentences", "lines")
_SECTION_NAMES = ("paragraphs", "sections", "body_text")  # lists of objects that together are one document
_LABEL_BYTES = 40


class Value:
    """Locates an unparsed JSON value in a stream. `opener` is its first byte, and `stop` is at or after its end."""

    def __init__(self, stream: BinaryIO, start: int, stop: int, opener: bytes) -> None:
        self.stream, self.start, self.stop, self.opener = stream, start, stop, opener
        self.size = stop - start

    def cuts(self) -> Iterator[np.ndarray]:
        """Yield, a block at a time, the offsets of this container's two brackets and of its top-level commas."""
        state = np.zeros(4, np.int64)
        for offset in range(self.start, self.stop, _SCAN_BYTES):
            block = np.frombuffer(self._read(offset, min(offset + _SCAN_BYTES, self.stop)), np.uint8)
            cuts = json_array_cuts(block, state)
            closers = np.flatnonzero(block[cuts] | 32 == ord("}"))
            yield offset + (cuts[: closers[0] + 1] if len(closers) else cuts)
            if len(closers):
                return
        raise UnreadableFile(NEVER_CLOSED)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """Return the number of this container's children, if it has any, and the offset of its closing bracket."""
        count, last = -1, self.start
        for cuts in filter(len, self.cuts()):
            count, last = count + len(cuts), int(cuts[-1])
        return count, last

    @cached_property
    def children(self) -> dict[str, "Value"]:
        """Return this container's first children, by key for an object and by position for an array."""
        if self.opener not in _LEAD:
            return {}
        most = _LISTED_CHILDREN if self.opener == b"{" else _SAMPLED_CHILDREN
        cuts = itertools.islice(itertools.chain.from_iterable(self.cuts()), most + 1)
        children = {}
        for number, (before, stop) in enumerate(itertools.pairwise(map(int, cuts))):
            head = self._read(before + 1, min(before + _KEY_BYTES, stop))
            if (lead := _LEAD[self.opener].match(head)) and (opener := head[lead.end() : lead.end() + 1]):
                key = json.loads(lead[1].decode(errors="replace"), strict=False) if lead[1] else str(number)
                children[key] = Value(self.stream, before + 1 + lead.end(), stop, opener)
        return children

    @property
    def sample(self) -> list["Value"]:
        """Return the first few children that are not null."""
        return [child for child in self.children.values() if child.opener != b"n"][:_SAMPLED_CHILDREN]

    def at(self, path: str) -> "Value | None":
        """Return the nested value at a dotted path, or None."""
        if path in self.children:
            return self.children[path]
        key, _, rest = path.partition(".")
        if self.opener == b"[":  # a path runs through each element of a list
            return next(filter(None, (child.at(path) for child in self.sample[:1] if child.opener == b"{")), None)
        return self.children[key].at(rest) if rest and key in self.children else None

    def load(self) -> Any:
        return json.loads(self._read(self.start, min(self.stop, self.start + 16 * _KEY_BYTES)))

    def _read(self, start: int, stop: int) -> bytes:
        self.stream.seek(start)
        return self.stream.read(stop - start)


class Table(NamedTuple):
    """Locates records in a JSON file: they are the children of `value`, or with `by_column` run across them."""

    path: str
    value: Value
    by_column: bool = False
    names: list[str] | None = None  # of the cells, where each record is a list


def tables_in(root: Value, field: str, paths: tuple[str, ...] | None) -> list[Table]:
    """Find the tables at `paths`, or else those whose records have `field`. If none, `root` is one record."""
    if paths:
        return [_table_at(root, path, field) for path in paths]
    if table := _table(root, "", field):
        return [table]
    if root.at(field) if field else _is_document(root):
        return []
    found = sorted(_search(root, "", field, _SEARCH_DEPTH), key=lambda table: -table.value.size)
    of_strings = [table for table in found if all(child.opener == b'"' for child in table.value.sample)]
    if field and len(found) - len(of_strings) > 1:
        names = [table.path for table in found if table not in of_strings]
        raise UnreadableFile(f"it has records under {', '.join(names[:9])}; name one or several of them in records")
    if field and len(found) > len(of_strings):
        return [table for table in found if table not in of_strings]
    # Nothing names these records, so they count only if they are most of the file.
    alike = [table for table in found if _shape(table) == _shape(found[0])]
    return (
        sorted(alike, key=lambda table: table.value.start) if 2 * sum(t.value.size for t in alike) > root.size else []
    )


def _table_at(root: Value, path: str, field: str) -> Table:
    value = root.at(path)
    if not value or value.opener not in _LEAD:
        raise UnreadableFile(
            f"it has no list under {path!r}; its keys are {', '.join(root.children)[:300]}; correct records"
        )
    return _table(value, path, field) or Table(path, value)


def _search(parent: Value, path: str, field: str, depth: int) -> Iterator[Table]:
    for key, value in parent.children.items() if depth else ():
        if table := _table(value, path + key, field):
            yield table
        elif value.opener == b"{":
            yield from _search(value, f"{path}{key}.", field, depth - 1)


def _shape(table: Table) -> object:
    first = table.value.sample[0]
    return first.opener, set(first.children) if first.opener == b"{" else None


def _is_document(value: Value) -> bool:
    """Tell whether an object is itself a document, with text under a usual key or in its sections."""
    for key, child in value.children.items():
        first = child.sample[0] if child.opener == b"[" and child.sample else child
        if key.lower() in _SECTION_NAMES and first.opener == b"{" and _is_document(first):
            return True
        # An API's answer may have `"code": "ok"` beside its records.
        is_label = child.size < _LABEL_BYTES and 50 * child.size < value.size
        if key.lower() in _PARAGRAPH_NAMES and first.opener == b'"' and not is_label:
            return True
    return False


def _table(value: Value, path: str, field: str) -> Table | None:
    """Return `value` as a table if it holds records that have `field`, or None. An empty `field` matches any."""
    sample, keys = value.sample, value.children
    openers = {child.opener for child in sample}
    if not sample:
        return None
    if value.opener == b"[":
        records = openers == {b'"'} or any(_is_record(child, field) for child in sample)
        return Table(path, value) if records else None
    if {"columns", "data"} <= set(keys) and keys["columns"].opener == keys["data"].opener == b"[":  # pandas' "split"
        return Table(path, keys["data"], names=list(map(str, keys["columns"].load())))
    if _holds_columns(value, field):
        return Table(path, value, by_column=True)
    if openers == {b"{"} and not (field and value.at(field)):  # pandas' "index", or records by their ids
        shared = set.intersection(*(set(child.children) for child in sample[:3]))
        alike = (len(sample) > 1 or next(iter(keys)).isdigit()) and 2 * len(shared) > len(sample[0].children)
        return Table(path, value) if alike and any(_is_record(child, field) for child in sample) else None
    by_id = openers == {b'"'} and len(sample) == _SAMPLED_CHILDREN and all(re.search(r"\d", key) for key in keys)
    return Table(path, value) if by_id and field not in keys else None


def _is_record(value: Value, field: str) -> bool:
    if value.opener != b"{":
        return False
    return bool(value.at(field) or value.at(f"row.{field}")) if field else not message_keys(value.children)


def _holds_columns(value: Value, field: str) -> bool:
    """Tell whether an object's children are columns: all lists of one length, or all objects with the same keys."""
    columns = list(value.children.values())
    if len(columns) == _LISTED_CHILDREN or {column.opener for column in columns} not in ({b"["}, {b"{"}):
        return False
    rows = list(columns[0].children)
    if any(list(column.children) != rows for column in columns) or (field and field not in value.children):
        return False
    # A list of numbers or of messages is one document's tokens or turns, and a list of objects is a table itself.
    cells = {cell.opener for column in ([value.children[field]] if field else columns) for cell in column.sample[:1]}
    if not cells & {b'"', b"["}:
        return False
    named = bool(field) or any(key.lower() in TEXT_NAMES for key in value.children)
    if columns[0].opener == b"{":
        return named or all(key.isdigit() for key in rows) or len(rows) > max(len(columns), _SAMPLED_CHILDREN)
    return len({column.extent[0] for column in columns}) == 1
