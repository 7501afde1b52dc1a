"""Cuts a stream of bytes into records, in bounded memory, and finds where a range of a file begins."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from corpus_assets.kernels.boundaries import solid_rows
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.protocol import Request

_SEARCH_BYTES = 1 << 16

# Given a block and whether it is the last: where separators begin and end, and how many bytes are settled.
Cutter = Callable[[bytes, bool], tuple[np.ndarray, np.ndarray, int]]
# The start and end of the first sure separator that starts between two offsets, if any.
Finder = Callable[[BinaryIO, int, int], tuple[int, int] | None]
Read = Callable[[int], bytes]


class RawRecords(NamedTuple):
    """Holds a batch of unparsed records as bytes, with the reason for each unreadable row."""

    rows: Ragged
    problems: dict[int, str]


class Separator:
    """Finds the boundaries between records, by a pattern that matches at most `longest` bytes."""

    def __init__(self, pattern: bytes, longest: int) -> None:
        self._pattern = re.compile(pattern)
        self._longest = longest

    def cut(self, block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
        """Return where the separators in a block begin and end, and how many of its bytes need no second search."""
        if self._pattern.pattern == b"\n":
            begins = np.flatnonzero(np.frombuffer(block, np.uint8) == 10)
            return begins, begins + 1, len(block)
        spans = np.array([match.span() for match in self._pattern.finditer(block)], np.int64).reshape(-1, 2)
        settled = len(block) if last else max(len(block) - self._longest, int(spans[:, 1].max(initial=0)))
        return spans[:, 0], spans[:, 1], settled

    def find(self, stream: BinaryIO, start: int, stop: int) -> tuple[int, int] | None:
        """Return the start and end of the first separator between two offsets, or None.

        A match that overlaps an earlier one is skipped, since a read from the file's start might not see it.
        """
        for offset in range(start, stop, _SEARCH_BYTES):
            base = stream.seek(max(offset - self._longest, 0))
            window = stream.read(offset - base + _SEARCH_BYTES + self._longest)
            at = offset - base
            while (match := self._pattern.search(window, at)) and base + match.start() < min(
                offset + _SEARCH_BYTES, stop
            ):
                before = range(max(match.start() - self._longest, 0), match.start())
                earlier = (self._pattern.match(window, position) for position in before)
                if not any(other and other.end() > match.start() for other in earlier):
                    return base + match.start(), base + match.end()
                at = match.start() + 1
        return None


LINE = Separator(b"\n", 1)


def read_between(stream: BinaryIO, start: int, stop: int) -> Read:
    """Return a function that reads only the bytes from `start` to `stop`. Others may move `stream` between calls."""

    def read(count: int) -> bytes:
        nonlocal start
        stream.seek(start)
        data = stream.read(max(min(count, stop - start), 0))
        start += len(data)
        return data

    return read


def read_range(stream: BinaryIO, request: Request, find: Finder) -> Read:
    """Return a function that reads the whole records that start in the request's byte range.

    `stream` must be at the file's first record. Neighbouring ranges find their common edge in the same way, so they
    agree on it.
    """
    if request.whole:
        return stream.read
    size, first_record = request.content.stored.size, stream.tell()
    stop = size if request.stop is None else request.stop
    first = find(stream, request.start, stop) if request.start else (0, first_record)
    last = find(stream, stop, size) if first else None
    return read_between(stream, first[1], last[1] if last else size) if first else read_between(stream, 0, 0)


def spaced(cuts: Iterable[np.ndarray], start: int, stop: int, size: int) -> list[int]:
    """Choose range edges: `start`, those of the ascending `cuts` that lie about `size` apart, and `stop`."""
    edges = [start]
    for block in cuts:
        while (at := np.searchsorted(block, edges[-1] + size)) < len(block) and block[at] < stop:
            edges.append(int(block[at]))
    return [*edges, stop]


def split_records(read: Read, cut: Cutter, limit: int, block_bytes: int) -> Iterator[RawRecords]:
    """Split a byte stream into batches of raw records.

    A record over `limit` bytes is discarded as it is read, and becomes an empty row with a problem.
    """
    unfinished: list[Any] = []
    unfinished_size = 0
    unsettled, ahead = b"", read(block_bytes)
    while ahead:
        block, ahead = unsettled + ahead, read(block_bytes)
        begins, ends, settled = cut(block, not ahead)
        if not ahead:
            begins, ends = np.append(begins, len(block)), np.append(ends, len(block))
        if len(begins):
            held = sum(map(len, unfinished))
            starts = np.append(0, ends[:-1] + held)
            lengths = begins + held - starts
            too_long = lengths > limit
            too_long[0] = unfinished_size + begins[0] > limit
            values = np.frombuffer(b"".join([*unfinished, block]), np.uint8)
            unfinished, unfinished_size = [], 0
            problems = dict.fromkeys(np.flatnonzero(too_long).tolist(), too_large(limit))
            rows = Ragged.from_ranges(values, starts, np.where(too_long, 0, lengths))
            del values
            yield RawRecords(rows, problems)
        rest = block[ends[-1] if len(ends) else 0 : settled]
        unfinished_size += len(rest)
        unfinished = [*unfinished, rest] if unfinished_size <= limit else []
        unsettled = block[settled:]


def too_large(limit: int) -> str:
    """Return the message for a record that exceeds `max_record_bytes`."""
    return f"it is larger than max_record_bytes ({limit:,})"


def without_blanks(batches: Iterator[RawRecords]) -> Iterator[RawRecords]:
    """Drop blank records from each batch, so that they do not count in the row numbers."""
    for rows, problems in batches:
        solid = solid_rows(rows.values, rows.offsets)
        solid[list(problems)] = True
        kept = np.flatnonzero(solid)
        if len(kept):
            renumbered = {int(np.searchsorted(kept, row)): problem for row, problem in problems.items()}
            yield RawRecords(rows.slice(0, len(kept)) if kept[-1] < len(kept) else rows.take(kept), renumbered)
