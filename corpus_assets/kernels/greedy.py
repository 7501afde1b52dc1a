"""Choices that must be made one document or family at a time."""

import heapq

import numpy as np

from corpus_assets.kernels.compiler import kernel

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


@kernel
def fill_quotas(
    offsets: np.ndarray, sources: np.ndarray, tokens: np.ndarray, free: np.ndarray, quotas: np.ndarray
) -> np.ndarray:
    """Takes `free` families in order while they fit every source's quota. A family is a row of (source, tokens).

    The smallest quota is served first, and in proportion: where a small source comes only in families with a large
    one, it could not be filled once the large one is full.
    """
    taken = np.zeros(len(free), np.bool_)
    filled = np.zeros(len(quotas), np.int64)
    for wanted in np.argsort(quotas, kind="mergesort"):
        for in_proportion in (True, True, False):
            for family in range(len(free)):
                if filled[wanted] >= quotas[wanted]:
                    break
                if taken[family] or not free[family]:
                    continue
                progress, furthest = -1.0, 0.0
                for cell in range(offsets[family], offsets[family + 1]):
                    source = sources[cell]
                    fill = (filled[source] + tokens[cell]) / quotas[source] if quotas[source] else np.inf
                    furthest = max(furthest, fill)
                    if source == wanted:
                        progress = fill
                if progress >= 0 and furthest <= (min(progress + _LEAD, 1.0) if in_proportion else 1.0):
                    taken[family] = True
                    for cell in range(offsets[family], offsets[family + 1]):
                        filled[sources[cell]] += tokens[cell]
    return taken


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
