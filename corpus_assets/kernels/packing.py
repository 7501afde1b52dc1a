"""Best-fit packing puts items into bins of one size."""

import numpy as np

from corpus_assets.kernels.compiler import kernel


@kernel
def best_fit(sizes: np.ndarray, capacity: int) -> tuple[np.ndarray, int]:
    """Put each item, in order, into the fullest bin that has room for it. No size may exceed `capacity`.

    Return each item's place (its bin's number times `capacity`, plus its offset in the bin) and the number of bins.
    """
    leaves = 1
    while leaves <= capacity:
        leaves *= 2
    occupied = np.zeros(2 * leaves, np.bool_)  # a binary tree over the amounts of room that some bin has
    top = np.full(capacity + 1, -1, np.int64)  # the bins with one amount of room are a stack
    below = np.empty(len(sizes), np.int64)
    places = np.empty(len(sizes), np.int64)
    count = 0
    for item in range(len(sizes)):
        node = leaves + sizes[item]
        while node > 1 and not occupied[node]:
            while node > 1 and node % 2:
                node //= 2
            node += node > 1
        if node > 1:
            while node < leaves:
                node = 2 * node + (not occupied[2 * node])
            room = node - leaves
            chosen = top[room]
            top[room] = below[chosen]
            _mark(occupied, node, top[room] >= 0)
        else:
            room, chosen, count = capacity, count, count + 1
        places[item] = (chosen + 1) * capacity - room
        room -= sizes[item]
        below[chosen], top[room] = top[room], chosen
        _mark(occupied, leaves + room, True)
    return places, count


@kernel
def _mark(occupied: np.ndarray, node: int, value: bool) -> None:
    while node and occupied[node] != value:
        occupied[node] = value
        value = value or occupied[node ^ 1]
        node //= 2
