"""Connected components by union-find. The root of a component is its lowest member."""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import read_only


@kernel
def find(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _join(parent: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    joined = np.zeros(len(pairs), np.bool_)
    for index in range(len(pairs)):
        one, other = find(parent, np.int64(pairs[index, 0])), find(parent, np.int64(pairs[index, 1]))
        if one != other:
            parent[max(one, other)] = min(one, other)
            joined[index] = True
    return joined


@kernel
def _flatten(parent: np.ndarray) -> None:
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]


class Components:
    def __init__(self, count: int) -> None:
        self._parent = np.arange(count, dtype=np.int32)

    def join(self, pairs: np.ndarray) -> np.ndarray:
        """Joins each pair, and says which of them connected two components."""
        return _join(self._parent, read_only(pairs.astype(np.int32, copy=False)))

    def roots(self) -> np.ndarray:
        _flatten(self._parent)
        return self._parent
