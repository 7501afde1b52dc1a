"""`MappedValues` reads ranges of an array in a .npy file, as `frames.Frames` does for a compressed one."""

from pathlib import Path

import numpy as np

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.npy import HEADER_BYTES, mapped
from corpus_assets.runtime.page_cache import read_ahead


class MappedValues:
    """Reads ranges of a .npy file. Each read maps it anew, so that earlier reads' pages leave this process's memory."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def span(self, start: int, stop: int) -> np.ndarray:
        return mapped(self._path)[start:stop]

    def ranges(self, starts: np.ndarray, lengths: np.ndarray) -> Ragged:
        return Ragged.from_ranges(mapped(self._path), starts, lengths)

    def read_ahead(self, starts: np.ndarray, stops: np.ndarray) -> None:
        width = mapped(self._path).itemsize
        read_ahead(self._path, starts * width, stops * width + HEADER_BYTES)
