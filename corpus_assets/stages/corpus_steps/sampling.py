"""Draws the sample of a corpus step that gathers from only some documents."""

from dataclasses import replace

import numpy as np

from corpus_assets.kernels.hashes import scramble
from corpus_assets.stages.corpus_steps.batches import BlockReader

_SEED = 0x5A3B1E


def sampled(readers: list[BlockReader], size: int) -> list[BlockReader]:
    """Narrow the readers to the `size` documents whose uids hash lowest, which no cutting into blocks changes."""
    lowest = np.empty(0, np.uint64)
    for reader in readers:
        lowest = np.sort(np.concatenate([lowest, _hashes(reader)[1]]))[:size]
    narrowed = []
    for reader in readers if len(lowest) else []:
        rows, hashes = _hashes(reader)
        if len(drawn := rows[hashes <= lowest[-1]]):
            narrowed.append(replace(reader, drawn=drawn))
    return narrowed


def _hashes(reader: BlockReader) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that the step sees, and the hash of each one's uid."""
    rows = np.flatnonzero(reader.seen())
    return rows, scramble(reader.duplicates.uid[reader.documents][rows], _SEED)
