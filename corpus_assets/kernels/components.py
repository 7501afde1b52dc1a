"""Connected components are found by union-find. The root of a component is its lowest member."""

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import read_only


@kernel
def find(parent: np.ndarray, node: int) -> int:
    """Return the root of the node's component, halving the path to it on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _join(parent: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    joined = np.zeros(len(pairs), np.bool_)
    for index in range(len(pairs)):
        root, other_root = find(parent, np.int64(pairs[index, 0])), find(parent, np.int64(pairs[index, 1]))
        if root != other_root:
            parent[max(root, other_root)] = min(root, other_root)
            joined[index] = True
    return joined


@kernel
def _flatten(parent: np.ndarray) -> None:
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]


class Components:
    """A union-find structure over `count` nodes, each of which starts as its own component."""

    def __init__(self, count: int) -> None:
        self._parent = np.arange(count, dtype=np.int32)

    def join(self, pairs: np.ndarray) -> np.ndarray:
        """Merge the components of each pair of nodes. Return a mask of the pairs that were not yet connected."""
        return _join(self._parent, read_only(pairs.astype(np.int32, copy=False)))

    def roots(self) -> np.ndarray:
        """Return the root of each node's component."""
        _flatten(self._parent)
        return self._parent
