"""Finds the benchmark items that documents hold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.coverage import Covered, GramIndex, covered
from corpus_assets.kernels.letters import GRAM_LETTERS, Grams, fold, sample_grams, without_digits
from corpus_assets.kernels.ragged import Ragged


class Matches(NamedTuple):
    """Lists each pair of a document and an item that it holds, sorted by both."""

    row: np.ndarray
    item: np.ndarray  # counted through all screens
    coverage: np.ndarray  # of the item's best covered passage

    def best(self, allowed: np.ndarray) -> "Matches":
        """Keep each document's best match among the `allowed` ones. Of equal matches, the first item wins."""
        chosen = np.flatnonzero(allowed)
        chosen = chosen[np.lexsort((-self.coverage[chosen], self.row[chosen]))]
        chosen = chosen[np.unique(self.row[chosen], return_index=True)[1]]
        return Matches(*(column[chosen] for column in self))


class Searcher:
    """Searches texts for the passages of all screens, on one thread."""

    def __init__(self, folding: np.ndarray, letters: GramIndex, numbers: GramIndex) -> None:
        self.folding = folding
        self.letters = letters  # the passages that are compared without digits
        self.numbers = numbers  # those that have too few letters for that
        self._scores = np.zeros(max(len(letters.items), len(numbers.items)))

    def matches(self, texts: Ragged) -> Matches:
        """Return every item that each text holds."""
        parts = [(found.row, index.items[found.passage], found.coverage) for index, _, found in self._search(texts)]
        row, item, coverage = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((-coverage, item, row))
        order = order[(np.diff(row[order], prepend=-1) != 0) | (np.diff(item[order], prepend=-1) != 0)]
        return Matches(row[order], item[order], coverage[order])

    def shared_characters(self, text: str, item: int) -> np.ndarray:
        """Mark the letters and digits of `text` that belong to the passages of `item` which it covers."""
        points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        spellings = self.folding[np.minimum(points, len(self.folding) - 1)]
        shared = np.zeros(len(text), bool)
        for index, grams, found in self._search(Ragged.from_texts([text])):
            is_compared = (spellings > ord("9")) if index is self.letters else (spellings > 0)
            characters = np.nonzero(is_compared)[0]  # of each folded byte
            for passage, start in zip(found.passage, found.start, strict=True):
                if index.items[passage] != item:
                    continue
                if length := index.phrase_lengths[passage]:
                    shared[characters[start : start + length]] = True
                else:
                    starts = grams.starts[np.isin(grams.hashes.values, index.grams[index.passages == passage])]
                    shared[characters[starts[:, None] + np.arange(GRAM_LETTERS)]] = True
        return shared

    def _search(self, texts: Ragged) -> Iterator[tuple[GramIndex, Grams, Covered]]:
        folded = fold(texts, self.folding)
        letters = without_digits(folded)
        grams = sample_grams(letters)
        yield self.letters, grams, covered(letters, grams, self.letters, self._scores)
        if len(self.numbers.grams):
            grams = sample_grams(folded, near_digits=True)
            yield self.numbers, grams, covered(folded, grams, self.numbers, self._scores)
