"""Choices that must be made one document or family at a time."""

import heapq
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import read_only

_LEAD = 0.1  # how far other sources may run ahead of the one that is being filled


@kernel
def first_holders(keys: np.ndarray, key_count: int, fixed: int) -> np.ndarray:
    """For each row of keys, an earlier kept row that has one of them, or -1 if it is kept, as the first `fixed` are.

    No key is -1. Where several columns find a row, the last one decides.
    """
    holder = np.full(key_count, -1, np.int32)
    twin = np.full(len(keys), -1, np.int32)
    for row in range(len(keys)):
        for key in keys[row]:
            if key >= 0 and holder[key] >= 0 and row >= fixed:
                twin[row] = holder[key]
        for key in keys[row]:
            if key >= 0 and twin[row] < 0 and holder[key] < 0:
                holder[key] = row
    return twin


class Takers(NamedTuple):
    """Families or documents that take from quotas. Each is a row of (source, tokens), and has an owner."""

    offsets: np.ndarray
    sources: np.ndarray
    tokens: np.ndarray
    owners: np.ndarray


@kernel
def _take_fitting(
    offsets: np.ndarray,
    sources: np.ndarray,
    tokens: np.ndarray,
    owners: np.ndarray,
    marks: np.ndarray,
    mark: int,
    quotas: np.ndarray,
    filled: np.ndarray,
    wanted: int,
    lead: float,
) -> None:
    for row in range(len(owners)):
        if filled[wanted] >= quotas[wanted]:
            break
        progress, furthest = -1.0, 0.0
        for cell in range(offsets[row], offsets[row + 1]):
            source = sources[cell]
            fill = (filled[source] + tokens[cell]) / quotas[source] if quotas[source] else np.inf
            furthest = max(furthest, fill)
            if source == wanted:
                progress = fill
        if progress >= 0 and furthest <= min(progress + lead, 1.0) and not marks[owners[row]]:
            marks[owners[row]] = mark
            for cell in range(offsets[row], offsets[row + 1]):
                filled[sources[cell]] += tokens[cell]


def fill_quotas(queue: Callable[[], Iterable[Takers]], quotas: np.ndarray, marks: np.ndarray, mark: int) -> np.ndarray:
    """Takes rows in order while they fit every source's quota, and gives the tokens taken of each source.

    A row is free while its owner has 0 in `marks`, and then gets `mark`. The smallest quota is served first, and in
    proportion: where a small source comes only in families with a large one, it could not be filled once the large one
    is full.
    """
    filled = np.zeros(len(quotas), np.int64)
    for wanted in np.argsort(quotas, kind="stable").tolist():
        for lead in (_LEAD, _LEAD, 1.0):
            for takers in queue():
                if filled[wanted] >= quotas[wanted]:
                    break
                _take_fitting(*map(read_only, takers), marks, mark, quotas, filled, wanted, lead)
    return filled


@kernel
def deal_to_lightest(lengths: np.ndarray, copies: np.ndarray, shards: int) -> np.ndarray:
    """Gives each document in turn to the shard with the fewest tokens, and gives the shard of each copy.

    A shard gets a further copy of a document only when every shard has had one.
    """
    loads = [(np.int64(0), np.int64(shard)) for shard in range(shards)]
    chosen = np.empty(copies.sum(), np.int16)
    dealt = 0
    for row in range(len(lengths)):
        length = np.int64(lengths[row])
        if copies[row] == 1:
            load, shard = loads[0]
            heapq.heapreplace(loads, (load + length, shard))
            chosen[dealt] = shard
            dealt += 1
            continue
        for first in range(0, copies[row], shards):
            lightest = [heapq.heappop(loads) for _ in range(min(copies[row] - first, shards))]
            for load, shard in lightest:
                heapq.heappush(loads, (load + length, shard))
                chosen[dealt] = shard
                dealt += 1
    return chosen
