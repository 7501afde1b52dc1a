"""Reads the members of tar and zip archives one at a time.

A member's name is only a label, and is never used as a path on disk.
"""

import io
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

from corpus_assets.readers.content import IN_MEMORY_BYTES, ExpansionLimit, FileContent, StoredBytes, UnreadableFile

MAX_NESTING = 4
ARCHIVE_ERRORS = (tarfile.TarError, zipfile.BadZipFile)
_DIRECTORY_ENTRY = b"PK\x01\x02"  # starts each member's entry in a zip's directory

_Entry = tuple[str, int, BinaryIO]  # a member's name, its size and its bytes


def members_of(archive: FileContent, kind: str) -> Iterator[FileContent]:
    """Yield an archive's regular files in stored order, skipping hidden ones.

    Each member can be read only until the next one is requested.
    """
    for stored_name, size, stream in _ENTRIES[kind](archive):
        name = posixpath.normpath(stored_name.encode("utf-8", "backslashreplace").decode()).lstrip("/")
        if any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in name.split("/")):
            continue
        archive.limit.spend(size)
        small = size <= IN_MEMORY_BYTES
        stored = StoredBytes(io.BytesIO(stream.read(size)) if small else stream, size, local=small)
        yield FileContent(name, stored, archive.limit, encoding=archive.encoding, seeks=small)


class _TarStream:
    """Wraps a tar stream to cap the size of a header and to remember the last read.

    tarfile stops silently at a damaged header, and only the last read tells that from the archive's proper end.
    """

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.seek, self.tell, self.seekable = stream, stream.seek, stream.tell, stream.seekable
        self.in_member, self.last = False, b""

    def read(self, size: int) -> bytes:
        if size > IN_MEMORY_BYTES and not self.in_member:
            raise UnreadableFile(f"one of its tar headers claims {size:,} bytes, so it is damaged; replace it")
        self.last = self._stream.read(size)
        return self.last


def _tar_entries(content: FileContent) -> Iterator[_Entry]:
    stream = content.open_bytes()
    while _skip_zeros(stream):  # joined archives follow one another
        watched = _TarStream(stream)
        archive = tarfile.TarFile(fileobj=cast(Any, watched), encoding="utf-8")
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or it would hold every header read so far
            content.limit.count_members(1)
            if member.isfile():
                watched.in_member = True
                yield member.name, member.size, cast(BinaryIO, archive.extractfile(member))
                watched.in_member = False
        if watched.last != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("a header is missing or broken")


def _skip_zeros(stream: io.BufferedReader) -> bool:
    """Skip zero padding, and return whether any data follows it."""
    while ahead := stream.peek():
        rest = ahead.lstrip(b"\0")
        stream.read(len(ahead) - len(rest))
        if rest:
            return True
    return False


class _ZipStream:
    """Wraps a zip stream to count the members in its directory, before zipfile makes an object of each."""

    def __init__(self, stream: BinaryIO, limit: ExpansionLimit) -> None:
        self._stream, self.seek, self.tell, self.seekable = stream, stream.seek, stream.tell, stream.seekable
        self._limit, self.in_directory = limit, True

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        if self.in_directory:
            self._limit.count_members(data.count(_DIRECTORY_ENTRY))
        return data


def _zip_entries(content: FileContent) -> Iterator[_Entry]:
    stream = content.open_seekable()
    watched = _ZipStream(io.BufferedReader(stream) if isinstance(stream, io.RawIOBase) else stream, content.limit)
    with zipfile.ZipFile(cast(Any, watched)) as archive:
        watched.in_directory = False
        for member in archive.infolist():
            if member.is_dir() or stat.S_ISLNK(member.external_attr >> 16):
                continue
            try:
                opened = archive.open(member)
            except RuntimeError as error:  # a password, or a method such as Deflate64
                raise UnreadableFile(f"{member.filename} cannot be unpacked ({error}); unzip it yourself") from None
            with opened:
                yield member.filename.replace("\\", "/"), member.file_size, cast(BinaryIO, opened)


_ENTRIES: dict[str, Callable[[FileContent], Iterator[_Entry]]] = {"tar": _tar_entries, "zip": _zip_entries}
