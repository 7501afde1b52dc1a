"""Gives access to the bytes of a file or archive member: as stored, decompressed, or as UTF-8 text."""

import bz2
import codecs
import errno
import io
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from zlib_ng import gzip_ng, zlib_ng

from corpus_assets.errors import CorpusError, ResumableError
from corpus_assets.readers.retries import ConnectionFailure

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP_ERROR = cast(type[Exception], zlib_ng.error)  # its stub declares an instance
DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error, _GZIP_ERROR, lzma.LZMAError, zstd.ZstdError)
IN_MEMORY_BYTES = 16_000_000
FREE_EXPANSION = 500_000_000  # any file may unpack to this much
FREE_MEMBERS = 50_000  # and may hold this many members
_MEMBER_BYTES = 1_000  # beyond those, it may hold a member for every so many bytes that it may unpack to
_LEAST_READ_AHEAD, _MOST_READ_AHEAD = 1 << 20, 16 << 20
_DISK_FAULTS = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT)
_KEPT_HEAD_BYTES = 2 << 20
_BUFFER_BYTES = 1 << 16
_SHORT_READ_BYTES = 1 << 14
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip_ng.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    # The default refuses the windows that `zstd --long` writes.
    "zstd": lambda stream: zstd.open(stream, options={zstd.DecompressionParameter.window_log_max: 31}),
}


class UnreadableFile(Exception):
    """The whole file cannot be used. The message gives the cause and the remedy, but not the file."""


class TooManyMembers(UnreadableFile):
    """An archive holds more members than an honest file of its size does."""


class ExpansionLimit:
    """Counts the bytes and the archive members that one input file unpacks to, through all of its layers."""

    def __init__(self, stored_size: int, ratio: int) -> None:
        self._ratio, self._left = ratio, max(stored_size * ratio, FREE_EXPANSION)
        self._members, self._most_members = 0, max(stored_size * ratio // _MEMBER_BYTES, FREE_MEMBERS)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise UnreadableFile(
                f"it unpacks to more than max_expansion ({self._ratio:,}) times its size; raise that if you trust it"
            )

    def count_members(self, count: int) -> None:
        """Count members of any kind, because even an empty or a hidden one takes time."""
        self._members += count
        if self._members > self._most_members:
            raise TooManyMembers(
                f"it unpacks to more than {self._most_members:,} members, which is too many for its size; raise "
                f"max_expansion ({self._ratio:,}) if you trust it"
            )


class StoredBytes:
    """Lets several streams read one open file, each at its own position.

    Seeking back is slow unless the file is `local`, so its head is cached: format detection reads it repeatedly.
    """

    def __init__(self, stream: BinaryIO, size: int, local: bool = False, remote: bool = False, offset: int = 0) -> None:
        self.size, self.local, self.bytes_read = size, local, 0
        self._offset = offset  # where these bytes start in the stream
        self._stream, self._remote, self._head = stream, remote, b""

    def expect(self, ranges: Iterable[range]) -> None:
        """Announce the byte ranges that will be read, so that a remote file can fetch them in fewer requests."""
        if expect := getattr(self._stream, "expect", None):
            expect(ranges)

    def read_at(self, position: int, count: int) -> bytes:
        stop = min(position + count, self.size)
        if self.local or position >= _KEPT_HEAD_BYTES or position > len(self._head):
            return self._read(position, stop)
        if stop > len(self._head):
            self._head += self._read(len(self._head), min(max(stop, 2 * len(self._head)), _KEPT_HEAD_BYTES, self.size))
        return self._head[position:stop] + self._read(len(self._head), stop)

    def _read(self, start: int, stop: int) -> bytes:
        if start >= stop:
            return b""
        self.bytes_read += stop - start
        try:
            self._stream.seek(self._offset + start)
            data = self._stream.read(stop - start)
            if self._remote and len(data) < stop - start:  # a reader would take the file to be cut short
                raise ConnectionError(f"the server sent {len(data):,} of {stop - start:,} bytes")
            return data
        except Exception as error:
            if self._remote and not isinstance(error, CorpusError):
                raise ConnectionFailure from error
            if isinstance(error, OSError) and error.errno in _DISK_FAULTS:  # zipfile would call the file damaged
                name = getattr(self._stream, "name", "an input")
                raise ResumableError(f"{name}: cannot read it ({error.strerror}); fix that, and build again") from None
            raise


class Cursor(io.RawIOBase):
    """Reads `StoredBytes` as an unbuffered stream with its own position."""

    def __init__(self, stored: StoredBytes) -> None:
        self._stored, self._position = stored, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._stored.size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._stored.read_at(self._position, self._stored.size if size < 0 else size)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _GrowingCursor(Cursor):
    """Reads further ahead the more it has read, so that a probe fetches little and a whole file takes few requests."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: max(_LEAST_READ_AHEAD, self._position // 4)])


class _ShortReads(io.BufferedReader):
    """Keeps gzip's reader from taking 512 kB ahead, which would blur the estimates that rest on `bytes_read`."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[:_SHORT_READ_BYTES])


class _Decompressed(io.RawIOBase):
    """Streams decompressed bytes and counts them against the expansion limit. Seeking back starts over."""

    def __init__(self, content: "FileContent", compression: str) -> None:
        # Each read of a remote file may be a request, and the decompressors ask for a few kilobytes at a time.
        size = _SHORT_READ_BYTES if content.stored.local else min(max(content.stored.size, 1), _MOST_READ_AHEAD)
        stored = _ShortReads(_GrowingCursor(content.stored), size)
        self._content, self._stream = content, _DECOMPRESSORS[compression](stored)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.tell()

    def seek(self, offset: int, whence: int = 0) -> int:
        self._content.reached(offset)
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(memoryview(buffer)[:IN_MEMORY_BYTES])
        self._content.reached(self._stream.tell())
        return count


class _Utf8(io.RawIOBase):
    """Transcodes text to UTF-8. An undecodable byte stays invalid, so that only its record is lost."""

    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._text.read(len(buffer) // 4 + 1).encode("utf-8", "surrogatepass")
        data, self._unread = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)


@dataclass
class FileContent:
    """Represents a file or archive member. Each `open_` method returns a new stream, which needs no closing."""

    name: str
    stored: StoredBytes
    limit: ExpansionLimit
    compression: str | None = None
    encoding: str = "utf-8"
    path: str | None = None  # where `stored` is a whole file on this machine
    seeks: bool = True  # whether `stored` can be read in any order at little cost
    _counted: int = 0

    def reached(self, position: int) -> None:
        """Charge the decompressed bytes up to `position` to the expansion limit, counting each byte only once."""
        self.limit.spend(max(position - self._counted, 0))
        self._counted = max(position, self._counted)

    def open_bytes(self) -> io.BufferedReader:
        """Open a stream of the decompressed bytes."""
        raw = _Decompressed(self, self.compression) if self.compression else Cursor(self.stored)
        return io.BufferedReader(raw, _BUFFER_BYTES)

    def open_text(self) -> io.BufferedReader:
        """Open a stream of the decompressed text in UTF-8, positioned after any byte-order mark."""
        stream = self.open_bytes()
        if self.encoding != "utf-8":
            stream = io.BufferedReader(_Utf8(stream, self.encoding), _BUFFER_BYTES)
        if stream.peek(3).startswith(codecs.BOM_UTF8):
            stream.read(3)
        return stream

    def open_seekable(self, text: bool = False) -> BinaryIO:
        """Open the decompressed bytes or text for random access, copying them to a temporary file if necessary."""
        if self.seeks and not self.compression and not (text and self.encoding != "utf-8"):
            return self.open_text() if text else cast(BinaryIO, Cursor(self.stored))
        copy = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        shutil.copyfileobj(self.open_text() if text else self.open_bytes(), copy, 1 << 20)
        copy.seek(0)
        return cast(BinaryIO, copy)
