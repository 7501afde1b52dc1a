"""Copies ranges of bytes. It stands apart from `ragged`, so that importing that does not load Numba."""

import numpy as np

from corpus_assets.kernels.compiler import kernel


@kernel
def copy_bytes(
    source: np.ndarray, starts: np.ndarray, target: np.ndarray, places: np.ndarray, lengths: np.ndarray, width: int
) -> None:
    for row in range(len(lengths)):
        size = lengths[row] * width
        origin = source[starts[row] * width : starts[row] * width + size]
        destination = target[places[row] * width : places[row] * width + size]
        for index in range(min(len(origin), len(destination))):
            destination[index] = origin[index]
