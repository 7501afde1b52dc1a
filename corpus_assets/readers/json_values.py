"""Cuts a stream of JSON into its values, and parses each one alone, so that a broken one costs only itself."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from corpus_assets.kernels.boundaries import json_array_cuts, json_depths
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.fields import NOT_UTF8, REMARK
from corpus_assets.readers.json_forms import DECODER, Form
from corpus_assets.readers.json_outline import MORE_FOLLOWS, NEVER_CLOSED, Value
from corpus_assets.readers.protocol import Request
from corpus_assets.readers.separators import (
    RawRecords,
    Read,
    read_between,
    split_records,
)

MAX_NESTING = 200
_NOT_JSON = "it is not JSON"


class _Values(NamedTuple):
    """Holds a batch of parsed records. A record with a problem is None."""

    values: list[Any]
    problems: dict[int, str]


def read_inside(container: Value) -> Read:
    """Return a function that reads the bytes between a container's brackets."""
    return read_between(container.stream, container.start + 1, container.extent[1])


def split_children(read: Read, request: Request) -> Iterator[RawRecords]:
    """Split the bytes between a container's brackets at its top-level commas."""
    state = np.array([1, 0, 0, 1], np.int64)

    def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        cuts = json_array_cuts(np.frombuffer(block, np.uint8), state)
        return cuts, cuts + 1, len(block)

    return split_records(read, cut, request.max_record_bytes, request.batch_bytes)


def split_outer(read: Read, form: Form, request: Request) -> Iterator[RawRecords]:
    """Split a file into the elements of its one array, or into its top-level objects."""
    state = np.zeros(4, np.int64)

    def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        values = np.frombuffer(block, np.uint8)
        cuts = json_array_cuts(values, state)
        if state[0] < 0 or (form is Form.ARRAY and state[3] > 1):
            raise UnreadableFile(MORE_FOLLOWS)
        if last and state[0]:
            raise UnreadableFile(NEVER_CLOSED)
        if form is Form.ARRAY:
            return cuts, cuts + 1, len(block)
        cuts = cuts[values[cuts] | 32 == ord("}")] + 1
        return cuts, cuts, len(block)

    return split_records(read, cut, request.max_record_bytes, request.batch_bytes)


def _decoded(text: str) -> Any:
    """Parse JSON, allowing a comma before the closing brace, which a record typed by hand may have."""
    try:
        return DECODER.decode(text)
    except ValueError:
        if not text.endswith("}") or not (inside := text[:-1].rstrip()).endswith(","):
            raise
        return DECODER.decode(inside[:-1] + "}")


def parse(batch: RawRecords, keyed: bool) -> _Values:
    """Parse each raw record of a batch. With `keyed`, a record is `"key": value` and gives an object of one key."""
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
            text = str(data[edges[row] : edges[row + 1]], "utf-8").strip("\ufeff, \t\r\n")
            values[row] = _decoded(f"{{{text}}}" if keyed else text or "null")
        except UnicodeDecodeError:
            problems[row] = NOT_UTF8
        except ValueError as error:
            problems[row] = REMARK if text.startswith(("//", "#", "```")) else f"{_NOT_JSON} ({error})"
    return _Values(values, problems)
