"""NumPy's .npy files are written here a batch at a time, and read by memory-mapping."""

import io
import math
import mmap
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import xxhash
from numpy.typing import DTypeLike

HEADER_BYTES = 128  # of an array of one dimension


class ArrayWriter:
    """Writes a .npy file in batches of rows, and puts the final row count in its header on closing."""

    def __init__(self, path: Path, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self._stream = path.open("wb")
        self._dtype = np.dtype(dtype)
        self._row_shape = row_shape
        self.rows = 0
        self.digest = xxhash.xxh3_128()  # of the values, and then of the header
        self._stream.write(self._header())

    def _header(self) -> bytes:
        # NumPy pads the header so that the first dimension can grow without moving the data.
        shape = (self.rows, *self._row_shape)
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(spelled := io.BytesIO(), header)
        return spelled.getvalue()

    def append(self, rows: np.ndarray) -> None:
        self._write(np.ascontiguousarray(rows, self._dtype).data)
        self.rows += len(rows)

    def close(self) -> None:
        with self._stream:
            self._stream.seek(0)
            self._write(self._header())

    def _write(self, data: bytes | memoryview) -> None:
        self._stream.write(data)
        self.digest.update(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@lru_cache(maxsize=4096)
def _parse_header(header: bytes) -> tuple[tuple[int, ...], np.dtype]:
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(io.BytesIO(header))
    if fortran_order or dtype.hasobject:
        raise ValueError("this is not a plain array")
    return shape, dtype


def parse_header(data: bytes | mmap.mmap) -> tuple[int, tuple[int, ...], np.dtype]:
    """Return where the values start in a .npy file that begins with these bytes, and their shape and dtype."""
    if data[:8] != np.lib.format.magic(1, 0):
        raise ValueError("this is not a .npy file")
    start = 10 + int.from_bytes(data[8:10], "little")
    return start, *_parse_header(data[8:start])


def mapped(path: Path | str) -> np.ndarray:
    """Memory-map a .npy file as a read-only array. Its pages are released with the last view of it.

    Stages call this for every batch, and `np.load` takes ten times as long.
    """
    with open(path, "rb", buffering=0) as stream:
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    start, shape, dtype = parse_header(data)
    return np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)
