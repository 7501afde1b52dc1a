"""Keeps the exact join's result for each cluster of candidates, so that a refresh joins only those that changed."""

import numpy as np

from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.similarity import Matches
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry, Store, delete_entries
from corpus_assets.stages.clean.corpus import NumberedBlocks


class JoinedClusters(Entry[Info]):
    """Holds the clusters of the last search of one kind, each under a key of all that decides its result.

    Unlike other entries it is replaced by each search, and whatever it holds is right for any build.
    """

    kind = "joins"
    version = 1  # raise it when `join_similar` gives another result
    keys = Column()  # two uint64 per cluster; `offsets` has where its members start
    twin, similarity, links = Column(), Column(), Column()  # per member, as in `Matches`

    @classmethod
    def of(cls, store: Store, search: str) -> "JoinedClusters":
        return store.within("").entry(cls, search)

    def recall(self, keys: np.ndarray, starts: np.ndarray, matches: Matches) -> np.ndarray:
        """Fill in `matches` for the clusters with these `keys` that it has, and return a mask of those."""
        if not self.ready():
            return np.zeros(len(keys), bool)
        places = positions_in(np.ascontiguousarray(self.keys[:, 0]), np.ascontiguousarray(keys[:, 0]))
        is_known = places >= 0
        is_known[is_known] = self.keys[places[is_known], 1] == keys[is_known, 1]
        sizes = np.diff(starts)
        rows, stored_starts = np.repeat(is_known, sizes), self.offsets[places[is_known]]
        stored_rows = Ragged.from_ranges(np.arange(len(self.twin), dtype=np.int32), stored_starts, sizes[is_known])
        for column, stored in zip(matches, (self.twin, self.similarity, self.links), strict=True):
            column[rows] = stored[stored_rows.values]
        return is_known

    def replace(self, keys: np.ndarray, starts: np.ndarray, matches: Matches) -> None:
        delete_entries([self])
        self._record = None
        with self.create() as draft:
            draft.append(keys=keys, offsets=starts, **matches._asdict())


def member_keys(corpus: NumberedBlocks, members: np.ndarray, threshold: float) -> np.ndarray:
    """Hash what decides how each of the sorted `members` is joined: its row, its block's text, and the settings."""
    keys = np.empty(len(members), np.uint64)
    for number, rows, place in corpus.by_block(members):
        keys[place] = scramble(rows, stable_number(corpus.blocks[number].signatures.key, threshold))
    return keys


def cluster_keys(keys: np.ndarray, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Hash each cluster to 128 bits, from its members' `keys` and `states` in their order."""
    places = np.arange(len(keys)) - np.repeat(starts[:-1], np.diff(starts))
    mixed = scramble(scramble(places << 8 | states, 0), keys)
    return np.stack([np.add.reduceat(scramble(mixed, seed), starts[:-1]) for seed in (1, 2)], axis=1)
