"""Tells from a JSON file's head how its values are laid out."""

import io
import json
import re
from enum import Enum, auto
from typing import BinaryIO, NamedTuple

import numpy as np

from corpus_assets.kernels.boundaries import json_array_cuts
from corpus_assets.readers.content import FileContent
from corpus_assets.readers.detection import suffix_of
from corpus_assets.readers.json_outline import Table, Value
from corpus_assets.readers.separators import (
    read_between,
)

_HEAD_BYTES = 1 << 19
_REMARK_BYTES = 1 << 16
_REMARKS = re.compile(rb"(\s*+(//|#|```)[^\n]*\n)+")
LINE_SUFFIXES = (".jsonl", ".ndjson")
DECODER = json.JSONDecoder(strict=False)


class Form(Enum):
    """Lists the ways in which a JSON file can lay out its top-level values."""

    LINES = auto()  # a value on each line
    ARRAY = auto()
    SEQUENCE = auto()  # objects one after another, however they are laid out
    OBJECT = auto()  # one object, which is a record or holds them


class RecordShape(NamedTuple):
    """Describes how a file's JSON values become records."""

    bare: bool = False  # strings and lists are records too, not just objects
    keyed: bool = False  # each is spelled `"key": value`
    names: list[str] | None = None  # of a list's cells


def form_of(content: FileContent) -> tuple[Form, RecordShape]:
    """Detect a JSON file's layout and record shape. Only the head is used, so that all ranges of a file agree."""
    head = past_remarks(content.open_text()).read(_HEAD_BYTES)
    ended, head = len(head) < _HEAD_BYTES, head.lstrip()
    if not head.startswith((b"{", b"[")):
        return Form.LINES, RecordShape(bare=bool(re.match(rb'"([^"\\\n]|\\.)*("\s*(\n|\Z)|\\?\Z)', head)))
    is_array, first_line = head.startswith(b"["), head.partition(b"\n")[0].rstrip()
    block = np.frombuffer(head, np.uint8)
    cuts = json_array_cuts(block, np.zeros(4, np.int64))
    closers = cuts[block[cuts] | 32 == ord("}")]
    end = int(closers[0]) + 1 if len(closers) else None
    rest = head[end:].lstrip(b"` \t\r\n") if end else b""
    if rest and end == len(first_line):
        return Form.LINES, RecordShape(bare=is_array and rest.startswith(b"["))
    if is_array:
        return Form.ARRAY, RecordShape(bare=not re.match(rb"\[\s*\{", head))
    if rest.startswith((b"{", b",")) and _parses(head[:end]):
        return Form.SEQUENCE, RecordShape()
    # What is left is one object, or lines of which the first is broken or very long.
    later_lines = [line for line in head.split(b"\n", 8)[1:8] if line.strip()][:2]
    if rest or (not end and later_lines and all(line.startswith(b"{") and _parses(line) for line in later_lines)):
        return Form.LINES, RecordShape()
    named_lines = suffix_of(content.name) in LINE_SUFFIXES and first_line != b"{"
    return Form.LINES if named_lines and not (end and ended) else Form.OBJECT, RecordShape()


def past_remarks(stream: BinaryIO) -> BinaryIO:
    """Advance `stream` past any leading comments or opening Markdown fence, which a pasted file may have."""
    start = stream.tell()
    head = stream.peek() if isinstance(stream, io.BufferedReader) else stream.read(_REMARK_BYTES)
    if stream.tell() != start:
        stream.seek(start)
    if remarks := _REMARKS.match(head):
        stream.read(remarks.end())
    return stream


def _parses(text: bytes) -> bool:
    try:
        DECODER.decode(text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True


def root_of(content: FileContent) -> Value:
    """Locate a file's first top-level JSON value, without parsing it."""
    stream = past_remarks(content.open_seekable(text=True))
    start = stream.tell()
    head = stream.read(_HEAD_BYTES)
    return Value(stream, start + len(head) - len(head.lstrip()), stream.seek(0, 2), head.lstrip()[:1])


def is_followed(root: Value) -> bool:
    """Tell whether more data follows the file's first top-level value."""
    return bool(read_between(root.stream, root.extent[1] + 1, root.stop)(_HEAD_BYTES).strip(b"` \t\r\n"))


def rows_of(table: Table) -> RecordShape:
    """Return the shape of a table's records."""
    bare = any(child.opener != b"{" for child in table.value.sample[:1])
    return RecordShape(bare, table.value.opener == b"{", table.names)
