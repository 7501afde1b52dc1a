"""Joins the samples of a release's phases into one sequence. A release without phases counts as a single one."""

import bisect
import itertools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpus_assets.loader.sample_order import SampleOrder


class PhaseShards(NamedTuple):
    """Names the train shards of one phase, and the context length at which they are read."""

    name: str | None
    files: list[Path]
    sizes: list[int]
    dtype: str
    length: int


class PhaseOrder:
    """The samples of each phase in turn. With several lanes, every phase must have equally many shards.

    Each phase gives a multiple of `batch` samples. `per_epoch` is 0 if one of them is too small for that.
    """

    def __init__(self, phases: list[PhaseShards], seed: int, batch: int, lanes: int) -> None:
        self.lanes, self.shard_count = lanes, len(phases[0].files)
        self.phases = [SampleOrder(one.files, one.sizes, one.dtype, one.length, seed, lanes) for one in phases]
        step = math.lcm(batch, lanes)
        self.counts = [order.per_epoch // step * step for order in self.phases]
        self.starts = [0, *itertools.accumulate(self.counts[:-1])]
        self.per_epoch = sum(self.counts) if all(self.counts) else 0

    def phase_of(self, number: int) -> int:
        """Return the position of the phase that holds the sample with this number."""
        return bisect.bisect_right(self.starts, number % self.per_epoch) - 1

    def sample(self, number: int, mask: bool = False) -> np.ndarray:
        """Return the sample with this number, counted over all ranks and epochs, or its loss mask."""
        (epoch, within), phase = divmod(number, self.per_epoch), self.phase_of(number)
        return self.phases[phase].sample(epoch * self.phases[phase].per_epoch + within - self.starts[phase], mask)
