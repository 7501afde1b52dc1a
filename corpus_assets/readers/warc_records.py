"""Cuts a WARC stream into records.

FastWARC and warcio either stop at a record whose length is wrong, or pass over it in silence. Here it is listed, and
reading goes on at the next record.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from corpus_assets.readers.separators import too_large

MAX_HEADER_BYTES = 1_000_000
HEADER_END = re.compile(rb"\n\r?\n")
RECORD_START = re.compile(rb"WARC/\d\.\d{1,2}\r?\n[\w-]{1,40}:")
_FIELD = re.compile(r"(?m)^([\w-]+)[ \t]*:(.*(?:\n[ \t].*)*)")
_READ_BYTES = 1 << 20
_START_BYTES = 64  # enough to recognize a record's start
_TRAILER_BYTES = 4  # two line ends follow a block, and some writers count them in its length


class WarcRecord(NamedTuple):
    fields: dict[str, str]
    block: bytes = b""
    problem: str | None = None  # why the block cannot be used
    exact: bool = True  # its stated length ends it, so it reads the same whatever follows it


def parse_fields(header: bytes) -> dict[str, str]:
    """Return the fields of a WARC or HTTP header, by their names in lower case."""
    return {name.lower(): value.strip() for name, value in _FIELD.findall(header.decode(errors="replace"))}


def warc_records(stream: BinaryIO, max_bytes: int) -> Iterator[WarcRecord]:
    """Yield each record. Raise EOFError if the stream ends within one, and ValueError if it is not a WARC."""
    return _records(_Unread(stream), max_bytes)


def record_starts(stream: BinaryIO, max_bytes: int) -> Iterator[int]:
    """Yield the offsets at which the stream can be cut without changing any record."""
    unread = _Unread(stream)
    for record in _records(unread, max_bytes):
        unread.skip_line_ends()
        if record.exact and unread.peek(1):
            yield unread.position


def _records(unread: "_Unread", max_bytes: int) -> Iterator[WarcRecord]:
    unread.skip_line_ends()
    if (start := unread.peek(_START_BYTES)) and not RECORD_START.match(start):
        raise ValueError("it does not start with a WARC record")
    while unread.peek(1):
        yield _next_record(unread, max_bytes)
        unread.skip_line_ends()


def _next_record(unread: "_Unread", max_bytes: int) -> WarcRecord:
    header, header_bytes, ended = unread.take_until(HEADER_END, MAX_HEADER_BYTES)
    if not ended:
        raise EOFError("a record is incomplete")
    unread.take(2 if unread.peek(2) == b"\n\n" else 3)
    fields = parse_fields(header)
    length = int(stated) if re.fullmatch(r"[0-9]{1,18}", stated := fields.get("content-length", "")) else None
    if length is not None and length <= max_bytes and unread.is_record_end(length):
        block, problem, exact = unread.take(length), None, True
    else:
        block, problem = _block_before_next_record(unread, length, max_bytes, b"\r" not in header)
        exact = False
    if header_bytes > MAX_HEADER_BYTES:
        problem = f"its WARC header is larger than {MAX_HEADER_BYTES:,} bytes"
    return WarcRecord(fields, b"" if problem else block, problem, exact)


def _block_before_next_record(
    unread: "_Unread", length: int | None, max_bytes: int, lost_carriage_returns: bool
) -> tuple[bytes, str | None]:
    """Read a block whose stated length cannot be used. Return it, and why it is unreadable if it is."""
    block, size, followed = unread.take_until(RECORD_START, max_bytes)
    # Turning a whole file's CRLF into LF, as was done to samples of ClueWeb09, makes every stated length too long.
    explained = lost_carriage_returns and block.endswith(b"\n\n")
    has_trailer = block.endswith((b"\n\n", b"\n\r\n")) or size > max_bytes
    if not (followed or explained or (has_trailer and size >= (length or 0))):
        raise EOFError("a record is incomplete")
    if size > max_bytes:
        return b"", too_large(max_bytes)
    if explained or (length is not None and 0 <= size - length <= _TRAILER_BYTES):
        return block.rstrip(b"\r\n"), None
    return b"", f"its Content-Length is {'missing' if length is None else f'{length:,}'}, but it has {size:,} bytes"


class _Unread:
    """Buffers the unread part of a stream, with as much lookahead as is asked for."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._buffer = stream, bytearray()
        self._filled = 0

    @property
    def position(self) -> int:
        return self._filled - len(self._buffer)

    def _fill(self, size: int) -> bool:
        while len(self._buffer) < size and (data := self._stream.read(_READ_BYTES)):
            self._buffer += data
            self._filled += len(data)
        return len(self._buffer) >= size

    def peek(self, size: int, offset: int = 0) -> bytes:
        self._fill(offset + size)
        return bytes(memoryview(self._buffer)[offset : offset + size])

    def take(self, size: int) -> bytes:
        data = self.peek(size)
        del self._buffer[:size]
        return data

    def skip_line_ends(self) -> None:
        while line_ends := _count_line_ends(self.peek(_START_BYTES)):
            del self._buffer[:line_ends]

    def is_record_end(self, offset: int) -> bool:
        """Tell whether only line ends lie between `offset` and the next record or the stream's end."""
        if not self._fill(offset):
            return False
        while line_ends := _count_line_ends(following := self.peek(_START_BYTES, offset)):
            offset += line_ends
        return not following or bool(RECORD_START.match(following))

    def take_until(self, pattern: re.Pattern[bytes], keep: int) -> tuple[bytes, int, bool]:
        """Consume bytes up to the next match. Return about `keep` of them, their size, and whether one was found."""
        kept, size = bytearray(), 0
        while True:
            match = pattern.search(self._buffer)
            searched = len(self._buffer)
            ended = bool(match) or not self._fill(searched + 1)
            data = self.take(match.start() if match else searched if ended else max(searched - _START_BYTES, 0))
            if size <= keep:
                kept += data
            size += len(data)
            if ended:
                return bytes(kept), size, bool(match)


def _count_line_ends(data: bytes) -> int:
    return len(data) - len(data.lstrip(b"\r\n"))
