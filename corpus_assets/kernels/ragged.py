"""Rows of different lengths in two flat arrays: the bytes of texts, the ids of documents, or sets of shingles."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.compiler import kernel


def read_only(array: np.ndarray) -> np.ndarray:
    """Kernels are compiled anew for writable and read-only arguments, so inputs are always passed read-only."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def offsets_from(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


@kernel
def _copy_bytes(
    source: np.ndarray, starts: np.ndarray, target: np.ndarray, places: np.ndarray, lengths: np.ndarray, width: int
) -> None:
    for row in range(len(lengths)):
        size = lengths[row] * width
        origin = source[starts[row] * width : starts[row] * width + size]
        destination = target[places[row] * width : places[row] * width + size]
        for index in range(min(len(origin), len(destination))):
            destination[index] = origin[index]


def copy_rows(
    source: np.ndarray, starts: np.ndarray, target: np.ndarray, places: np.ndarray, lengths: np.ndarray
) -> None:
    """Copies `lengths[i]` values from `source[starts[i]]` to `target[places[i]]`. Both have the same dtype."""
    starts, places, lengths = (read_only(array.astype(np.int64, copy=False)) for array in (starts, places, lengths))
    _copy_bytes(read_only(source).view(np.uint8), starts, target.view(np.uint8), places, lengths, source.itemsize)


class Ragged:
    def __init__(self, values: np.ndarray, offsets: np.ndarray) -> None:
        self.values = read_only(values)
        self.offsets = read_only(offsets.astype(np.int64, copy=False))

    @classmethod
    def from_ranges(cls, values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "Ragged":
        offsets = offsets_from(lengths)
        taken = np.empty(offsets[-1], values.dtype)
        copy_rows(values, starts, taken, offsets[:-1], lengths)
        return cls(taken, offsets)

    @classmethod
    def from_strings(cls, strings: pa.Array) -> "Ragged":
        """A view of a large_string or large_binary array. A null is an empty row."""
        if strings.null_count:
            strings = strings.fill_null(pa.scalar("", strings.type))
        if not len(strings):
            return cls(np.empty(0, np.uint8), offsets_from([]))
        _, offset_buffer, data = strings.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
        return cls(np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0])

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> "Ragged":
        return cls.from_strings(pa.array(texts, pa.large_string()))

    @classmethod
    def joined(cls, parts: Sequence["Ragged"]) -> "Ragged":
        offsets = offsets_from(np.concatenate([part.lengths for part in parts]))
        return cls(np.concatenate([part.values for part in parts]), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def strings(self) -> pa.Array:
        """A large_string view of rows of bytes. It is not validated."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.values)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def lists(self) -> pa.Array:
        return pa.LargeListArray.from_arrays(self.offsets, self.values)

    def slice(self, first: int, last: int) -> "Ragged":
        offsets = self.offsets[first : last + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, rows: np.ndarray) -> "Ragged":
        starts = self.offsets[rows]
        return Ragged.from_ranges(self.values, starts, self.offsets[rows + 1] - starts)

    def emptied(self, rows: np.ndarray) -> "Ragged":
        """The same rows, but with nothing in those that the mask `rows` marks."""
        if not self.lengths[rows].any():
            return self
        return Ragged.from_ranges(self.values, self.offsets[:-1], np.where(rows, 0, self.lengths))

    def sum_by_row(self, positions: np.ndarray) -> np.ndarray:
        """How many of the sorted value `positions` fall in each row."""
        return np.diff(np.searchsorted(positions, self.offsets))
