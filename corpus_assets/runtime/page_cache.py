"""These hints to Linux overlap disk I/O with computing. They change no result."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path

import numpy as np

_GRAIN = 1 << 17  # the kernel cuts a longer request down to the device's read-ahead, which is often just this
_SYNC_FILE_RANGE_WRITE = 2


def read_ahead(path: Path, starts: np.ndarray, ends: np.ndarray) -> None:
    """Start prefetching these byte ranges of a file. Page faults alone would read them one after another."""
    if sys.platform != "linux" or not len(starts):
        return
    low, high = starts // _GRAIN, ends // _GRAIN + 1
    base, span = int(low.min()), int(high.max() - low.min()) + 1
    wanted = np.cumsum(np.bincount(low - base, minlength=span) - np.bincount(high - base, minlength=span))
    with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
        for grain in np.flatnonzero(wanted).tolist():
            os.posix_fadvise(file.fileno(), (base + grain) * _GRAIN, _GRAIN, os.POSIX_FADV_WILLNEED)


def start_writing(path: Path) -> None:
    """Start flushing a file to disk, without waiting for it.

    Otherwise dirty pages pile up until the release must wait for them, and they push scratch files to disk too.
    """
    if sys.platform == "linux":
        with path.open("rb", buffering=0) as file:
            everything = ctypes.c_int64(0)
            ctypes.CDLL(None).sync_file_range(file.fileno(), everything, everything, _SYNC_FILE_RANGE_WRITE)
