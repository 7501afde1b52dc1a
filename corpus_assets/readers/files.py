"""An input file, local or remote, and the stream of UTF-8 bytes in it."""

import bz2
import codecs
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from corpus_assets.readers.settings import Files

COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".xz": "xz"}
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_SIGNATURES = {
    (b"\x1f\x8b",): "gzip data; add .gz to its name",
    (b"\x28\xb5\x2f\xfd",): "zstd data; add .zst to its name",
    (b"\xfd7zXZ\0",): "xz data; add .xz to its name",
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): "bz2 data; add .bz2 to its name",
    (b"PAR1\x15",): "Parquet data; rename it, or set format: parquet",
    (b"ARROW1\0", b"\xff\xff\xff\xff"): "Arrow data; rename it, or set format: arrow",
    (b"PK\x03\x04",): "a zip archive or a spreadsheet; unpack or export it",
    (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff"): "a PDF or an image, not text; leave it out of files",
    (b"version https://git-lfs.github.com/spec/",): "a Git LFS pointer; fetch the data with git lfs pull",
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "UTF-32 text; set encoding: utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text; set encoding: utf-16",
}


class UnreadableFile(Exception):
    """The whole file cannot be used. The message gives the cause and the remedy, but not the file."""


@dataclass(frozen=True)
class InputFile:
    name: str  # as the glob gives it
    location: str  # a real path, or a URL at a fixed revision
    size: int
    stamp: str  # changes when the content does
    format: str
    compression: str | None = None
    revision: str | None = None
    server_checksum: str | None = None
    folder: str | None = None  # the group, for a source that is grouped by folder
    index: "InputFile | None" = None  # the .idx beside a Megatron .bin

    @property
    def remote(self) -> bool:
        return "://" in self.location

    @property
    def lasting_name(self) -> str:
        """The name without its revision, so that uids outlive a new one."""
        return self.location.replace(f"@{self.revision}", "", 1) if self.revision else self.name


class Span(NamedTuple):
    """The records that start in a range of a file's bytes; at most `limit` of them."""

    file: InputFile
    start: int = 0
    stop: int | None = None
    limit: int | None = None

    def identity(self) -> list[object]:
        """What decides its records besides the file's content and the source's settings, for fingerprints."""
        return [self.file.format, self.file.compression, self.file.folder, *self[1:]]

    @property
    def whole(self) -> bool:
        return self.start == 0 and self.stop is None

    @property
    def size(self) -> int:
        return (self.file.size if self.stop is None else self.stop) - self.start


@dataclass
class Records:
    count: int
    columns: dict[str, Any]  # an Arrow array or a list for each wanted field that some record has
    available: list[str]  # the fields that these records have, for messages
    problems: dict[int, str] = field(default_factory=dict)  # why a record is unreadable, by its position here


def open_raw(file: InputFile, settings: Files, read_ahead: bool = True) -> BinaryIO:
    if not file.remote:
        return open(file.location, "rb")
    import fsspec

    filesystem, path = fsspec.url_to_fs(file.location, **settings.storage_options)
    return filesystem.open(path, "rb", **({} if read_ahead else {"cache_type": "none"}))


class _Utf8(io.RawIOBase):
    """Text in another encoding as UTF-8. An undecodable byte stays invalid, so that only its record is lost."""

    def __init__(self, stream: Any, encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(len(buffer) // 4).encode("utf-8", "surrogatepass")
        buffer[: len(data)] = data
        return len(data)


def open_decompressed(file: InputFile, raw: BinaryIO) -> Any:
    return _DECOMPRESSORS[file.compression](raw) if file.compression else raw


@contextmanager
def open_text(file: InputFile, settings: Files) -> Iterator[io.BufferedReader]:
    """The file from its start, decompressed, in UTF-8 and past any byte-order mark."""
    with open_raw(file, settings) as stored, open_decompressed(file, stored) as raw:
        stream = io.BufferedReader(raw if settings.encoding == "utf-8" else _Utf8(raw, settings.encoding), 1 << 16)
        head = stream.peek(64)
        for signatures, verdict in _SIGNATURES.items():
            if head.startswith(signatures):
                raise UnreadableFile(f"it holds {verdict}")
        if head[:64].count(0) > len(head[:64]) // 3:
            raise UnreadableFile("it is full of zero bytes; if it is text, set encoding (utf-16-le, say)")
        if head.startswith(codecs.BOM_UTF8):
            stream.read(3)
        yield stream


class Match(NamedTuple):
    """A file that a glob found."""

    name: str
    location: str
    size: int
    stamp: str
    revision: str | None
    checksum: str | None
