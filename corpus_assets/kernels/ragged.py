"""A ragged array holds rows of different lengths in two flat arrays: texts' bytes, token ids, or shingle sets."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous, read-only view of an array, to pass to a kernel.

    Numba compiles a kernel separately for writable and read-only arguments, so inputs are always passed read-only.
    """
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def offsets_from(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    """Return the offset at which each row of these lengths starts, followed by the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def copy_rows(
    source: np.ndarray, starts: np.ndarray, target: np.ndarray, places: np.ndarray, lengths: np.ndarray
) -> None:
    """Copy `lengths[i]` values from `source[starts[i]]` to `target[places[i]]`. The arrays must have the same dtype."""
    from corpus_assets.kernels.copying import copy_bytes

    starts, places, lengths = (read_only(array.astype(np.int64, copy=False)) for array in (starts, places, lengths))
    copy_bytes(read_only(source).view(np.uint8), starts, target.view(np.uint8), places, lengths, source.itemsize)


class Ragged:
    """Read-only rows of different lengths. Row i is `values[offsets[i] : offsets[i + 1]]`."""

    def __init__(self, values: np.ndarray, offsets: np.ndarray) -> None:
        self.values = read_only(values)
        self.offsets = read_only(offsets.astype(np.int64, copy=False))

    @classmethod
    def from_ranges(cls, values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "Ragged":
        """Copy the given ranges of `values`, one range per row."""
        offsets = offsets_from(lengths)
        taken = np.empty(offsets[-1], values.dtype)
        copy_rows(values, starts, taken, offsets[:-1], lengths)
        return cls(taken, offsets)

    @classmethod
    def from_strings(cls, strings: pa.Array) -> "Ragged":
        """View an Arrow large_string or large_binary array as rows of bytes. A null becomes an empty row."""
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
        """Concatenate the rows of several ragged arrays."""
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
        """View the rows of bytes as an Arrow large_string array, without validating their UTF-8."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.values)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def lists(self) -> pa.Array:
        """View the rows as an Arrow large_list array."""
        return pa.LargeListArray.from_arrays(self.offsets, self.values)

    def slice(self, first: int, last: int) -> "Ragged":
        """View the rows from `first` up to, but not including, `last`."""
        offsets = self.offsets[first : last + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, rows: np.ndarray) -> "Ragged":
        """Copy the rows with these numbers, in the given order."""
        starts = self.offsets[rows]
        return Ragged.from_ranges(self.values, starts, self.offsets[rows + 1] - starts)

    def emptied(self, rows: np.ndarray) -> "Ragged":
        """Return all the rows, with those that the mask `rows` marks made empty."""
        if not self.lengths[rows].any():
            return self
        return Ragged.from_ranges(self.values, self.offsets[:-1], np.where(rows, 0, self.lengths))

    def replaced(self, rows: np.ndarray, replacements: "Ragged") -> "Ragged":
        """Return all the rows, with `replacements` in the place of the sorted `rows`."""
        if len(rows) == len(self):
            return replacements
        starts, lengths = self.offsets[:-1], self.lengths
        lengths[rows] = 0
        replaced_lengths = lengths.copy()
        replaced_lengths[rows] = replacements.lengths
        offsets = offsets_from(replaced_lengths)
        values = np.empty(offsets[-1], self.values.dtype)
        copy_rows(self.values, starts, values, offsets[:-1], lengths)
        copy_rows(replacements.values, replacements.offsets[:-1], values, offsets[rows], replacements.lengths)
        return Ragged(values, offsets)

    def sum_by_row(self, positions: np.ndarray) -> np.ndarray:
        """Count how many of the sorted `positions`, which index `values`, fall in each row."""
        return np.diff(np.searchsorted(positions, self.offsets))
