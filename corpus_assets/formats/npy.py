"""NumPy's .npy files, written a batch at a time."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import DTypeLike


class ArrayWriter:
    def __init__(self, path: Path, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self._stream = path.open("wb")
        self._dtype = np.dtype(dtype)
        self._row_shape = row_shape
        self.rows = 0
        self._write_header()

    def _write_header(self) -> None:
        # NumPy pads the header so that the first dimension can grow without moving the data.
        shape = (self.rows, *self._row_shape)
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self._stream, header)

    def append(self, rows: np.ndarray) -> None:
        self._stream.write(np.ascontiguousarray(rows, self._dtype).data)
        self.rows += len(rows)

    def close(self) -> None:
        with self._stream:
            self._stream.seek(0)
            self._write_header()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def mapped(path: Path) -> np.ndarray:
    """The array, read-only and left on disk. Its pages are released with the last view of it."""
    return np.asarray(np.load(path, mmap_mode="r"))
