"""Decompresses a gzip file while noting where its members start, since a reader can begin at any of them."""

import io
from collections import deque
from typing import Any

from zlib_ng import zlib_ng

from corpus_assets.readers.content import FileContent

_READ_BYTES = 1 << 20
_INPUT_BYTES = 1 << 15  # zlib copies the unused input at the end of each member, so it gets little at a time


class MemberStream(io.RawIOBase):
    """Streams the decompressed bytes of a gzip file, and counts them against its expansion limit."""

    def __init__(self, content: FileContent) -> None:
        self._content = content
        self._block, self._block_start = memoryview(b""), 0
        self._stored_position = self._position = 0
        self._member: Any = None
        self._starts: deque[tuple[int, int]] = deque()  # each member's decompressed and stored offset

    def readable(self) -> bool:
        return True

    def member_at(self, position: int) -> int | None:
        """Return the stored offset of a member that starts at this decompressed position. Ask in rising order."""
        while self._starts and self._starts[0][0] < position:
            self._starts.popleft()
        return self._starts[0][1] if self._starts and self._starts[0][0] == position else None

    def readinto(self, buffer: Any) -> int:
        while True:
            stored = self._unread()
            if self._member is None:
                if not stored:
                    return 0
                if stored[0] == 0:  # gzip allows padding between members
                    self._stored_position += len(stored) - len(bytes(stored).lstrip(b"\0"))
                    continue
                self._member = zlib_ng.decompressobj(zlib_ng.MAX_WBITS | 16)
                if not self._starts or self._starts[-1][0] < self._position:
                    self._starts.append((self._position, self._stored_position))
            member = self._member
            data = member.decompress(stored, len(buffer))
            self._stored_position += len(stored) - len(member.unused_data if member.eof else member.unconsumed_tail)
            if member.eof:
                self._member = None
            elif not (stored or data):
                raise EOFError("a gzip member is incomplete")
            if data:
                buffer[: len(data)] = data
                self._position += len(data)
                self._content.reached(self._position)
                return len(data)

    def _unread(self) -> memoryview:
        if self._stored_position >= self._block_start + len(self._block):
            self._block_start = self._stored_position
            self._block = memoryview(self._content.stored.read_at(self._block_start, _READ_BYTES))
        return self._block[self._stored_position - self._block_start :][:_INPUT_BYTES]
