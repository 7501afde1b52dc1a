"""All ranks of a training run take their samples from one global sequence, which is defined here."""

import bisect
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from corpus_assets.loader.files import map_mask, map_tokens
from corpus_assets.loader.permutation import permuted

_ORDER_BLOCK = 4096


class SampleOrder:
    """The global order of samples. Shard i belongs to lane i mod `lanes`, and the lanes take turns to give a sample.

    A lane's shards are concatenated and cut into windows, which are reshuffled in each epoch. With as many ranks as
    lanes, each rank therefore reads only its own shards. A shard is mapped when it is first read.
    """

    def __init__(self, files: list[Path], sizes: list[int], dtype: str, length: int, seed: int, lanes: int) -> None:
        self.files, self.lanes = files, lanes
        self._sizes, self._dtype, self._length, self._seed = sizes, dtype, length, seed
        self._edges = [[0, *itertools.accumulate(sizes[lane::lanes])] for lane in range(lanes)]
        self._windows = [(edges[-1] - 1) // length for edges in self._edges]
        self.per_epoch = lanes * min(self._windows)
        self._orders: dict[int, tuple[tuple[int, int], np.ndarray]] = {}
        self._tokens: dict[tuple[int, bool], np.ndarray] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tokens": {}}  # pickling a map would copy the shard

    def mapped(self, shard: int, mask: bool = False) -> np.ndarray:
        """Return a shard's tokens, or their loss mask, memory-mapping its file on first use."""
        if (shard, mask) not in self._tokens:
            file, size = self.files[shard], self._sizes[shard]
            self._tokens[shard, mask] = map_mask(file, size) if mask else map_tokens(file, self._dtype, size)
        return self._tokens[shard, mask]

    def sample(self, number: int, mask: bool = False) -> np.ndarray:
        """Return the sample with this number, counted over all ranks and epochs, or its loss mask."""
        epoch, within = divmod(number, self.per_epoch)
        step, lane = divmod(within, self.lanes)
        block, place = divmod(step, _ORDER_BLOCK)
        if lane not in self._orders or self._orders[lane][0] != (epoch, block):
            # A lane with more tokens than the others leaves out different samples in each epoch.
            windows = self._windows[lane]
            steps = np.arange(block * _ORDER_BLOCK, min((block + 1) * _ORDER_BLOCK, windows))
            self._orders[lane] = (epoch, block), permuted(steps, windows, self._seed, epoch, lane)
        return self._read(lane, self._orders[lane][1].item(place) * self._length, self._length + 1, mask)

    def _read(self, lane: int, start: int, count: int, mask: bool) -> np.ndarray:
        index = bisect.bisect_right(self._edges[lane], start) - 1
        shard, start = lane + index * self.lanes, start - self._edges[lane][index]
        sample = self.mapped(shard, mask)[start : start + count].astype(np.int64)
        while len(sample) < count:
            shard += self.lanes
            sample = np.append(sample, self.mapped(shard, mask)[: count - len(sample)])
        return sample
