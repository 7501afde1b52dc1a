"""Reads slices of large stored arrays by ranged requests, where downloading the whole file would be a waste."""

import math
import os
from functools import lru_cache
from pathlib import Path

import numpy as np

from corpus_assets.runtime.npy import HEADER_BYTES, mapped, parse_header
from corpus_assets.runtime.objects import cache
from corpus_assets.runtime.objects.packs import Stored
from corpus_assets.runtime.places import stored

WHOLE_BYTES = 8_000_000  # a file up to this size is downloaded whole, which takes no longer than a few requests


class RangedArray:
    """Stands for an array that starts at a byte of an object. Each slice of its rows is one request."""

    def __init__(self, holder: Stored, start: int, dtype: np.dtype, shape: tuple[int, ...]) -> None:
        self._holder, self._start, self.dtype, self.shape = holder, start, dtype, shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, last, _ = rows.indices(self.shape[0])
        width = self.dtype.itemsize * math.prod(self.shape[1:])
        data = self._holder.read(self._start + first * width, self._start + last * width)
        return np.frombuffer(data, self.dtype).reshape(-1, *self.shape[1:])


def _far_place(file: Path) -> tuple[Stored, int] | None:
    """Return the object that holds the file and its offset there, if the file is stored, large and not cached."""
    if target := stored(file):
        holder, name, member = target.member()
        if member.size > WHOLE_BYTES and not cache.is_cached(holder.copies / name, member.size):
            return holder, member.start
    return None


@lru_cache(maxsize=4096)
def _ranged_npy(holder: Stored, start: int) -> RangedArray:
    header_end, shape, dtype = parse_header(bytes(holder.read(start, start + 2 * HEADER_BYTES)))
    return RangedArray(holder, start + header_end, dtype, shape)


def sliceable(file: Path) -> np.ndarray | RangedArray:
    """Open a .npy file of which only a few slices are wanted."""
    return _ranged_npy(*far) if (far := _far_place(file)) else mapped(file)


def sliceable_raw(file: Path, dtype: str, count: int) -> np.ndarray | RangedArray:
    """Open a file of `count` bare values of which only a few slices are wanted."""
    if far := _far_place(file):
        return RangedArray(*far, np.dtype(dtype), (count,))
    return np.asarray(np.memmap(os.fspath(file), dtype, "r"))
