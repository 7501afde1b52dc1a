"""This exact Jaccard similarity join stays near linear even when many sets are similar.

Order each set's shingles from rare to common. Two sets at threshold t must then share a shingle that lies in the first
(1-t)/(1+t) of the smaller one (its head) and the first 1-t of the larger (its prefix). So only prefixes are indexed,
and the part of a prefix after its head is never matched with another such part. A template that many documents share
sorts last and is never looked up.
"""

import math
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.components import find
from corpus_assets.kernels.ragged import Ragged, offsets_from, read_only

# The roles that a set can have in the join.
FREE = 0  # removed if an earlier survivor is similar, else a survivor
FIXED = 1  # a survivor whatever it resembles; these must come first
LINK_ONLY = 2  # already removed, but still ties families together
PROBE = 3  # only asks whether some survivor is similar

_RARITIES = 128
_MAX_COUNTERS = 2**24
_SLACK = 1e-9  # keeps rounding from shortening a prefix or failing a pair that is exactly at the threshold


class Matches(NamedTuple):
    """Has a row for each set. A set is named by its place in its own cluster, and -1 stands for none."""

    twin: np.ndarray  # the most similar earlier survivor
    similarity: np.ndarray
    links: np.ndarray  # a cluster's rows hold enough similar pairs of linkable sets to connect all such pairs

    @classmethod
    def none(cls, count: int) -> "Matches":
        return cls(np.full(count, -1, np.int32), np.zeros(count), np.full((count, 2), -1, np.int32))


@kernel
def _rarities(values: np.ndarray, size: int) -> np.ndarray:
    """Return a frequency class for each hash slot, which is higher for commoner shingles.

    Collisions only cost time, since any fixed order of the shingles is correct.
    """
    counts = np.zeros(size, np.uint32)
    for value in values:
        counts[value & np.uint64(size - 1)] += 1
    rarity = np.empty(size, np.uint8)
    for slot in range(size):
        count = counts[slot]
        rarity[slot] = count if count < 16 else min(int(4 * math.log2(count)), _RARITIES - 1)
    return rarity


@kernel
def _prefixes(values: np.ndarray, offsets: np.ndarray, rarity: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return each set's rarest shingles as 32-bit keys. The key is 0 for a shingle that no other set has."""
    keys = np.empty(edges[-1], np.uint32)
    mask = np.uint64(len(rarity) - 1)
    places = np.empty(_RARITIES + 1, np.int64)
    for row in range(len(offsets) - 1):
        shingles = values[offsets[row] : offsets[row + 1]]
        out = keys[edges[row] : edges[row + 1]]
        places[:] = 0
        for value in shingles:
            places[rarity[value & mask] + 1] += 1
        for level in range(_RARITIES):
            places[level + 1] += places[level]
        for value in shingles:
            level = rarity[value & mask]
            if places[level] < len(out):
                out[places[level]] = 0 if level == 1 else np.uint32(value >> np.uint64(32)) | np.uint32(1)
                places[level] += 1
    return keys


@kernel
def _jaccard(left_set: np.ndarray, right_set: np.ndarray, needed: int) -> float:
    """Return the Jaccard similarity of two sorted sets, or 0 as soon as they cannot share `needed` values."""
    left = right = shared = 0
    spare_left, spare_right = len(left_set) - needed, len(right_set) - needed
    while left < len(left_set) and right < len(right_set):
        a, b = left_set[left], right_set[right]
        shared += a == b
        left += a <= b
        right += b <= a
        if left - shared > spare_left or right - shared > spare_right:
            return 0.0
    return shared / (len(left_set) + len(right_set) - shared)


@kernel
def _skip_family(entry: int, family: int, parent: np.ndarray, owner: np.ndarray, skip: np.ndarray) -> int:
    """Return the next entry of a chain that lies outside `family`. Families only grow, so the jump is cached."""
    target = entry
    while target >= 0 and find(parent, np.int64(owner[target])) == family:
        target = skip[target]
    while entry != target:
        following = skip[entry]
        skip[entry] = target
        entry = following
    return target


@kernel
def _join(
    values: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
    edges: np.ndarray,
    roles: np.ndarray,
    linkable: np.ndarray,
    threshold: float,
    matches: Matches,
) -> None:
    count, slots = len(roles), np.count_nonzero(keys) // 2 + 1
    twin, best, links = matches
    # Four chains per slot: survivors' heads, survivors' tails, and the same for removed sets.
    chains = np.full((slots, 4), -1, np.int32)
    following = np.empty(len(keys), np.int32)
    skip = np.empty(len(keys), np.int32)
    owner = np.empty(len(keys), np.int32)
    parent = np.arange(count).astype(np.int32)
    seen = np.full(count, -1, np.int32)
    linked = 0
    overlap = threshold / (1 + threshold)
    for row in range(count):
        shingles = values[offsets[row] : offsets[row + 1]]
        head = len(shingles) - math.ceil(2 * overlap * len(shingles) - _SLACK) + 1
        role = roles[row]
        for place in range(0 if role == FIXED else edges[row + 1] - edges[row]):
            key = keys[edges[row] + place]
            if key == 0:
                continue
            for chain in range(4 if linkable[row] and role != PROBE else 2):
                if place >= head and chain % 2 == 1:
                    continue
                entry = int(chains[(key >> 1) % slots, chain])
                while entry >= 0 and not (role == PROBE and twin[row] >= 0):
                    if chain >= 2:
                        entry = _skip_family(entry, find(parent, row), parent, owner, skip)
                        if entry < 0:
                            break
                    other = owner[entry]
                    if keys[entry] == key and seen[other] != row:
                        seen[other] = row
                        size = offsets[other + 1] - offsets[other]
                        needed = math.ceil(overlap * (len(shingles) + size) - _SLACK)
                        # This is the pair's first shared shingle, so only those after it can be shared too.
                        if min(len(shingles) - place, size - (entry - edges[other])) >= needed:
                            similarity = _jaccard(shingles, values[offsets[other] : offsets[other + 1]], needed)
                            if similarity >= threshold:
                                if chain < 2 and role != LINK_ONLY and similarity > best[row]:
                                    twin[row], best[row] = other, similarity
                                root, other_root = find(parent, row), find(parent, np.int64(other))
                                if linkable[row] and linkable[other] and root != other_root:
                                    parent[max(root, other_root)] = min(root, other_root)
                                    links[linked, 0], links[linked, 1] = other, row
                                    linked += 1
                    entry = following[entry]
        survives = role == FIXED or (role == FREE and twin[row] < 0)
        if role != PROBE and (survives or linkable[row]):
            for entry in range(edges[row], edges[row + 1]):
                if keys[entry]:
                    slot, chain = (keys[entry] >> 1) % slots, (0 if survives else 2) + (entry - edges[row] >= head)
                    owner[entry] = row
                    following[entry] = skip[entry] = chains[slot, chain]
                    chains[slot, chain] = entry


@kernel
def _join_each(
    values: np.ndarray,
    offsets: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
    roles: np.ndarray,
    linkable: np.ndarray,
    threshold: float,
    matches: Matches,
) -> None:
    for cluster in range(len(starts) - 1):
        first, last = starts[cluster], starts[cluster + 1]
        shingles, counters = values[offsets[first] : offsets[last]], 1
        while counters <= len(shingles) and counters < _MAX_COUNTERS:
            counters *= 2
        set_offsets, key_offsets = offsets[first : last + 1] - offsets[first], edges[first : last + 1] - edges[first]
        keys = _prefixes(shingles, set_offsets, _rarities(shingles, counters), key_offsets)
        found = Matches(matches.twin[first:last], matches.similarity[first:last], matches.links[first:last])
        _join(shingles, set_offsets, keys, key_offsets, roles[first:last], linkable[first:last], threshold, found)


def join_similar(
    sets: Ragged, starts: np.ndarray, roles: np.ndarray, linkable: np.ndarray, threshold: float
) -> Matches:
    """Compare each sorted shingle set with those before it in its cluster, at Jaccard `threshold`.

    `starts` has each cluster's first set, and then the number of sets. A cluster's result depends on no other cluster.
    `roles` says whether each set can be removed or survive, and `linkable` which sets may be linked into families.
    """
    sizes, matches = sets.lengths, Matches.none(len(sets))
    edges = offsets_from(np.minimum(sizes - np.ceil(threshold * sizes - _SLACK).astype(np.int64) + 1, sizes))
    if edges[-1] >= 2**31:
        raise MemoryError("one cluster of similar documents has over 2^31 indexed shingles")
    starts, roles, linkable = read_only(starts), read_only(roles.astype(np.uint8)), read_only(linkable)
    _join_each(sets.values, sets.offsets, edges, starts, roles, linkable, threshold, matches)
    return matches
