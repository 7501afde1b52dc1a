"""Most tokenizers encode each word alone, so a text's ids can be gathered from those of its distinct words."""

from collections.abc import Callable

import numpy as np

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.word_cache import gather_ids, number_words, octets_of
from corpus_assets.tokenizer.plain_words import PlainWords
from corpus_assets.tokenizer.word_cuts import WordCuts

_MOST_WORDS = 2**20
_MOST_BYTES = 2**24
_SPARE = 8


class WordEncoder:
    """Encodes texts from a cache of each distinct word's ids. The whole cache is cleared when it is full."""

    def __init__(self, cuts: WordCuts, plain: PlainWords, reference: Callable[[Ragged], Ragged]) -> None:
        self._cuts, self._plain, self._reference = cuts, plain, reference
        self._forget(0)

    def _forget(self, next_word_bytes: int) -> None:
        self._count = 0
        self._slots = np.zeros((2 * _MOST_WORDS, 2), np.uint64)
        self._bytes = np.zeros(max(_MOST_BYTES, next_word_bytes) + _SPARE, np.uint8)
        self._ids = np.zeros(_MOST_WORDS, np.uint32)
        self._byte_ends, self._id_ends = np.zeros((2, _MOST_WORDS + 1), np.int64)

    def __call__(self, texts: Ragged) -> Ragged:
        words, edges = self._cuts.split(texts, self._plain.characters)
        text = octets_of(np.append(texts.values, np.zeros(_SPARE, np.uint8)))
        parts, offsets, done = [np.empty(0, np.uint32)], np.zeros(len(edges), np.int64), 0
        while done < len(words):
            table = self._slots, octets_of(self._bytes), self._byte_ends, self._count
            numbers, count = number_words(text, words.offsets[done:], *table)
            self._learn(count)
            ids, before = gather_ids(numbers, self._ids, self._id_ends, np.clip(edges - done, 0, len(numbers)))
            parts.append(ids)
            offsets, done = offsets + before, done + len(numbers)
            if done < len(words):
                self._forget(len(words[done]))
        return Ragged(parts[1] if len(parts) == 2 else np.concatenate(parts), offsets)

    def _learn(self, count: int) -> None:
        """Encode the words that were just added to the table, up to number `count`, and cache their ids."""
        if count == self._count:
            return
        words = Ragged(self._bytes, self._byte_ends).slice(self._count, count)
        plain, plain_ids = self._plain.encode(words)
        kinds = [plain_ids, self._reference(words.take(np.flatnonzero(~plain)))]
        ids = Ragged.joined(kinds).take(np.where(plain, np.cumsum(plain), np.cumsum(~plain) + plain.sum()) - 1)
        first = self._id_ends[self._count]
        if (needed := first + len(ids.values) + _SPARE) > len(self._ids):
            self._ids = np.append(self._ids, np.zeros(needed, np.uint32))
        self._ids[first : first + len(ids.values)] = ids.values
        self._id_ends[self._count : count + 1], self._count = first + ids.offsets, count
