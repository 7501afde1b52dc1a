"""Reads flat token ids with an end token after each document: raw, as NumPy's .npy, or as llm.c's shards."""

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.protocol import Reader, Records, Request
from corpus_assets.readers.separators import read_range, split_records
from corpus_assets.settings import Whole

_SEARCH_BYTES = 1 << 20
_NPY_MAGIC = b"\x93NUMPY"
_LLMC_HEADER_BYTES = 1024
# By the header's first bytes: the type of the ids, and the end token of the tokenizer that llm.c uses with it.
_LLMC = {struct.pack("<2i", 20240520, 1): ("<u2", 50256), struct.pack("<2i", 20240801, 7): ("<u4", 128000)}


class _Header(NamedTuple):
    dtype: np.dtype
    count: int  # type: ignore[assignment]
    marker: int | None = None  # llm.c's usual end token, which it puts before each document


class FlatReader(Reader):
    binary = True
    holds_tokens = True

    dtype: Literal["uint16", "int32", "uint32", "int64"]
    """The integer type of the ids."""
    eos_id: Whole
    """The id of the token that ends each document."""

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return head.startswith((_NPY_MAGIC, *_LLMC))

    def divisible(self, name: str) -> bool:
        return True

    def read(self, request: Request) -> Iterator[Records]:
        stream, dtype = self._open_at_first_id(request)
        width, field = dtype.itemsize, request.fields[0]

        def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
            ends = (np.flatnonzero(np.frombuffer(block, dtype) == self.eos_id) + 1) * width
            ends = ends[ends < len(block)] if last else ends
            return ends, ends, len(block)

        def find(stream: BinaryIO, start: int, stop: int) -> tuple[int, int] | None:
            for offset in range(start, stop, _SEARCH_BYTES):
                stream.seek(offset)
                if len(ends := cut(stream.read(min(_SEARCH_BYTES, stop - offset)), False)[0]):
                    return offset + int(ends[0]) - width, offset + int(ends[0])
            return None

        start, stop = (edge and edge + -edge % width for edge in (request.start, request.stop))  # to the next id
        read = read_range(stream, replace(request, start=start or 0, stop=stop), find)
        for rows, problems in split_records(read, cut, request.max_record_bytes, request.batch_bytes // width * width):
            values = rows.values.view(dtype).astype(self.dtype, copy=False)  # Arrow takes no other byte order
            yield Records(len(rows), {field: Ragged(values, rows.offsets // width).lists()}, [field], problems)

    def _open_at_first_id(self, request: Request) -> tuple[BinaryIO, np.dtype]:
        stream = request.content.open_seekable()
        size = stream.seek(0, 2)
        header = _read_header(stream)
        dtype, size = header.dtype if header else np.dtype(self.dtype), size - stream.tell()
        if dtype.name != self.dtype:
            raise UnreadableFile(f"its header says that it holds {dtype.name}, not {self.dtype}; correct dtype")
        if header and header.count * dtype.itemsize != size:
            raise UnreadableFile(f"its header counts {header.count:,} ids, and {size:,} bytes follow it; replace it")
        if size % dtype.itemsize:
            raise UnreadableFile(f"its {size:,} bytes are not whole {dtype} values; check dtype, or replace it")
        if header and header.marker and size and np.frombuffer(stream.read(dtype.itemsize), dtype)[0] != self.eos_id:
            stream.seek(_LLMC_HEADER_BYTES)  # the shard starts within a document
        return stream, dtype

    @classmethod
    def draft(cls, request: Request) -> dict[str, Any]:
        stream = request.content.open_seekable()
        if not (header := _read_header(stream)) or not header.count:
            raise UnreadableFile(
                "it has no header that describes its ids; write format: flat, dtype and eos_id by hand"
            )
        stream.seek(-header.dtype.itemsize, 2)
        return {
            "dtype": header.dtype.name,
            "eos_id": header.marker or int(np.frombuffer(stream.read(), header.dtype)[0]),
        }


def _read_header(stream: BinaryIO) -> _Header | None:
    """Parse a .npy or llm.c header and leave `stream` after it, or return None if there is none.

    The file's name does not tell: Dolma's .npy files have no header.
    """
    stream.seek(0)
    head = stream.read(12)
    stream.seek(0)
    if head[:8] in _LLMC and len(head) == 12:
        stream.seek(_LLMC_HEADER_BYTES)
        dtype, marker = _LLMC[head[:8]]
        return _Header(np.dtype(dtype), int.from_bytes(head[8:], "little"), marker)
    if not head.startswith(_NPY_MAGIC):
        return None
    first_version = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    shape, by_column, found = read(stream)
    if found.kind not in "iu" or (by_column and len(shape) > 1):
        raise UnreadableFile(f"it holds {found.name} values, not rows of integer ids; leave it out")
    return _Header(found, math.prod(shape))
