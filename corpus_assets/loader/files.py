"""The loader finds and maps its files here. Manifests are read as plain JSON, so that it needs only NumPy."""

from pathlib import Path
from typing import cast

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.release.layout import MASK_SUFFIX, Json
from corpus_assets.release.reader import Release
from corpus_assets.runtime.objects.arrays import sliceable_raw

_FORMAT = "megatron"  # the one format that the loader reads


def loaded_output(release: Release) -> list[Json]:
    """Return the manifest's entries for the first output that the loader can read, or raise CorpusError.

    That is one entry or, with phases, one for each phase and then one for any heldouts.
    """
    entries = release.manifest["outputs"]
    size = len(entries) // len(release.manifest["settings"]["outputs"])
    for first in range(0, len(entries), size):
        if entries[first]["format"] == _FORMAT:
            return list(entries[first : first + size])
    raise CorpusError(f"{release.path} has no {_FORMAT} output; add one to the recipe's outputs")


def map_tokens(file: Path, dtype: str, count: int) -> np.ndarray:
    """Memory-map a .bin file as a read-only array. Raise ValueError unless it holds exactly `count` tokens."""
    expected, size = count * np.dtype(dtype).itemsize, file.stat().st_size
    if size != expected:
        raise ValueError(f"{file} has {size:,} bytes where {expected:,} are expected; copy it again")
    return cast(np.ndarray, sliceable_raw(file, dtype, count))  # verification runs the loader on stored releases


def map_mask(file: Path, count: int) -> np.ndarray:
    """Memory-map the loss mask that lies beside a .bin file of `count` tokens."""
    return map_tokens(file.with_suffix(MASK_SUFFIX), "uint8", count)
