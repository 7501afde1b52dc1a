"""These greedy algorithms must choose one document or family at a time, so NumPy cannot vectorize them."""

import heapq
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import read_only

_LEAD = 0.1  # how far other sources may run ahead of the one that is being filled


@kernel
def first_holders(keys: np.ndarray, key_count: int, fixed: int) -> np.ndarray:
    """Deduplicate rows by their keys: return, for each row, an earlier kept row that shares a key, or -1 to keep it.

    The first `fixed` rows are always kept. A key of -1 is missing and matches nothing. If several columns match, the
    last one decides.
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
    """Families or documents that compete for token quotas. Each is a row of (source, tokens) cells with an owner."""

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
    """Take rows in order while they fit every source's token quota, and return the tokens taken from each source.

    A row is available while its owner has 0 in `marks`; taking it sets that to `mark`. The smallest quota is filled
    first, and the others only in proportion. Otherwise a small source that shares all its families with a large one
    could not be filled once the large one is full.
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
    """Assign each document in turn to the shard with the fewest tokens, and return the shard of each copy.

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
