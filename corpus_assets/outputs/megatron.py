"""Megatron's indexed dataset. This module needs NumPy alone, since the loader uses it."""

import struct
from typing import Any, NamedTuple

import numpy as np

_HEADER = struct.Struct("<9sQBQQ")
_MAGIC = b"MMIDIDX\0\0"
_DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}


class Index(NamedTuple):
    dtype: np.dtype
    offsets: np.ndarray  # of the sequences, in tokens, with the end last
    documents: np.ndarray  # the sequence at which each document starts, with the end last


def index_bytes(lengths: np.ndarray, dtype: np.dtype) -> bytes:
    """The .idx file for one sequence per document."""
    code = next(code for code, name in _DTYPES.items() if np.dtype(name) == dtype)
    starts = (np.cumsum(lengths, dtype="<i8") - lengths) * dtype.itemsize
    arrays = [lengths.astype("<i4"), starts.astype("<i8"), np.arange(len(lengths) + 1, dtype="<i8")]
    return _HEADER.pack(_MAGIC, 1, code, len(lengths), len(lengths) + 1) + b"".join(a.tobytes() for a in arrays)


def parse_index(data: Any) -> Index:
    """Checks all of the index's arithmetic, which Megatron's own readers do not. Raises ValueError."""
    if len(data) < _HEADER.size:
        raise ValueError("the index is shorter than its header")
    magic, version, code, count, boundaries = _HEADER.unpack_from(data)
    if magic != _MAGIC or version != 1 or code not in _DTYPES:
        raise ValueError("the header is not that of a version 1 Megatron index of integers")
    if len(data) != _HEADER.size + 12 * count + 8 * boundaries:
        raise ValueError(f"the index has {len(data):,} bytes, which does not fit its {count:,} sequences")
    dtype = np.dtype(_DTYPES[code])
    lengths = np.frombuffer(data, "<i4", count, _HEADER.size)
    starts = np.frombuffer(data, "<i8", count, _HEADER.size + 4 * count)
    documents = np.frombuffer(data, "<i8", boundaries, _HEADER.size + 12 * count)
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    if (lengths < 0).any() or not np.array_equal(starts, offsets[:-1] * dtype.itemsize):
        raise ValueError("the byte offsets do not follow from the lengths")
    if not boundaries or documents[0] != 0 or documents[-1] != count or (np.diff(documents) < 0).any():
        raise ValueError("the document boundaries do not rise from 0 to the number of sequences")
    return Index(dtype, offsets, documents)
