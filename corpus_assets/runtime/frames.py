"""An array is stored here as a file of LZ4 frames. Each is compressed separately, so any range can be read.

zstd would save a third more space, but take twice the CPU time over the one write and three reads that text gets.
"""

import itertools
import os
import struct
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from corpus_assets.kernels.ragged import Ragged, copy_rows, offsets_from
from corpus_assets.runtime.page_cache import read_ahead

FRAME_BYTES = 1 << 17
_CODEC = "lz4_raw"
# After the frames come their offsets, and then the number of values and of frames, and the dtype.
_FOOTER = struct.Struct("<qq8s")


class FrameWriter:
    """Writes an array as LZ4 frames.

    The file's bytes do not depend on how the values are split among `append` calls.
    """

    def __init__(self, path: Path, dtype: DTypeLike) -> None:
        self._stream, self._dtype, self._codec = path.open("wb"), np.dtype(dtype), pa.Codec(_CODEC)
        self._held = bytearray()
        self._offsets = [0]
        self.rows = 0

    def append(self, values: np.ndarray) -> None:
        data = np.ascontiguousarray(values, self._dtype).view(np.uint8).data
        self.rows += len(values)
        while len(data):
            room = FRAME_BYTES - len(self._held)
            part, data = data[:room], data[room:]
            if len(part) == FRAME_BYTES:
                self._write(part)
            else:
                self._held += part
                if len(self._held) == FRAME_BYTES:
                    self._write_held()

    def _write(self, frame: memoryview | bytearray) -> None:
        self._offsets.append(self._offsets[-1] + self._stream.write(self._codec.compress(frame)))

    def _write_held(self) -> None:
        self._write(self._held)
        self._held = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._stream:
            if self._held:
                self._write_held()
            self._stream.write(np.array(self._offsets, "<i8").data)
            self._stream.write(_FOOTER.pack(self.rows, len(self._offsets) - 1, self._dtype.str.encode()))


class Frames:
    """Reads the array that a `FrameWriter` wrote. It caches the last frame, where the next range often starts."""

    def __init__(self, path: Path) -> None:
        self._path, self._codec = path, pa.Codec(_CODEC)
        with path.open("rb") as file:
            footer = file.seek(-_FOOTER.size, 2)
            self._count, frames, dtype = _FOOTER.unpack(file.read())
            file.seek(footer - 8 * (frames + 1))
            self._offsets = np.frombuffer(file.read(8 * (frames + 1)), "<i8")
        self._dtype = np.dtype(dtype.rstrip(b"\0").decode())
        self._size = FRAME_BYTES // self._dtype.itemsize  # values in a frame
        self._last = (-1, np.empty(0, self._dtype))

    def _frame(self, file: pa.NativeFile, number: int) -> np.ndarray:
        if self._last[0] != number:
            start, stop = self._offsets[number : number + 2].tolist()
            size = min(self._size, self._count - number * self._size) * self._dtype.itemsize
            frame = self._codec.decompress(file.read_at(stop - start, start), size)
            self._last = (number, np.frombuffer(frame, self._dtype))
        return self._last[1]

    def span(self, start: int, stop: int) -> np.ndarray:
        """Read the values from `start` up to `stop`."""
        values = np.empty(stop - start, self._dtype)
        with pa.OSFile(os.fspath(self._path)) as file:
            for number in range(start // self._size, -(-stop // self._size)):
                base = number * self._size
                part = self._frame(file, number)[max(start - base, 0) : stop - base]
                values[max(base - start, 0) :][: len(part)] = part
        return values

    def ranges(self, starts: np.ndarray, lengths: np.ndarray) -> Ragged:
        """Read several ranges, in any order, as one row each. Each frame that they touch is decompressed once."""
        offsets, stops = offsets_from(lengths), starts + lengths
        values = np.empty(offsets[-1], self._dtype)
        counts = np.where(lengths > 0, (stops - 1) // self._size - starts // self._size + 1, 0)
        rows = np.repeat(np.arange(len(starts)), counts)
        frames = starts[rows] // self._size + np.arange(len(rows)) - offsets_from(counts)[rows]
        order = np.argsort(frames, kind="stable")
        rows, frames = rows[order], frames[order]
        bases = frames * self._size
        low, high = np.maximum(starts[rows], bases), np.minimum(stops[rows], bases + self._size)
        inside, places, sizes = low - bases, offsets[rows] + low - starts[rows], high - low
        with pa.OSFile(os.fspath(self._path)) as file:
            for a, b in itertools.pairwise([*np.flatnonzero(np.diff(frames, prepend=-1)).tolist(), len(frames)]):
                copy_rows(self._frame(file, int(frames[a])), inside[a:b], values, places[a:b], sizes[a:b])
        return Ragged(values, offsets)

    def read_ahead(self, starts: np.ndarray, stops: np.ndarray) -> None:
        """Ask the system to prefetch the frames that hold these ranges of values."""
        read_ahead(self._path, self._offsets[starts // self._size], self._offsets[-(-stops // self._size)])
