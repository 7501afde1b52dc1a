"""The repetition rules measure here how much of a text its repeated word n-grams take up."""

import numpy as np

from corpus_assets.kernels.compiler import Index, kernel
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.words import LENGTH_SHIFT, MAX_LENGTH, STARTS_LINE

LONGEST_TOP, LONGEST = 4, 10


@kernel
def _characters(words: np.ndarray, start: int, count: int) -> Index:
    total = np.int64(0)
    for at in range(start, start + count):
        total += np.int64(words[at]) >> LENGTH_SHIFT & MAX_LENGTH
    return total


@kernel
def _ngram_chars(values: np.ndarray, offsets: np.ndarray, longest: int) -> np.ndarray:
    """Compute `ngram_chars` in one round for each n.

    An n-gram can repeat only where its (n-1)-gram does, so each round visits only the places that the last one kept.
    """
    result = np.zeros((len(offsets) - 1, LONGEST + 1), np.int64)
    hashes, places = np.empty(longest, np.uint64), np.empty(longest, np.uint32)
    firsts, counts = np.empty(longest, np.uint32), np.empty(longest, np.uint32)
    table = np.empty(5 * longest + 1, np.uint32)  # one more than the index of an n-gram's first place, or 0
    line_bit, factor = np.uint64(STARTS_LINE), np.uint64(0xD6E8FEB86659FD93)
    for row in range(len(result)):
        words = values[offsets[row] : offsets[row + 1]]
        alive = np.int64(len(words))
        for at in range(alive):
            hashes[at], places[at] = (words[at] | line_bit) * factor, at
        for n in range(2, min(LONGEST, len(words)) + 1):
            while alive and places[alive - 1] + n > len(words):
                alive -= 1
            slots = np.uint64(4 * alive)
            table[: 5 * alive] = 0
            for index in range(alive):
                last = words[places[index] + np.uint64(n - 1)] | line_bit
                hashes[index] = key = ((hashes[index] ^ hashes[index] >> np.uint64(29)) + last) * factor
                slot = (key >> np.uint64(32)) * slots >> np.uint64(32)
                while table[slot] and hashes[table[slot] - np.uint64(1)] != key:
                    slot += np.uint64(1)
                table[slot] = table[slot] if table[slot] else index + 1
                firsts[index], counts[index] = table[slot] - 1, 0
                counts[firsts[index]] += 1
            if n <= LONGEST_TOP:
                most, place = 1, 0
                for index in range(alive):
                    if counts[index] > most:
                        most, place = counts[index], places[index]
                result[row, n] = (_characters(words, place, n) + n - 1) * most
            else:
                table[:alive] = 0  # now: whether the scan has met the n-gram
                resume = 0
                for index in range(alive):
                    if places[index] >= resume:
                        if table[firsts[index]]:
                            result[row, n] += _characters(words, np.int64(places[index]), n)
                            resume = places[index] + n
                        table[firsts[index]] = 1
            kept = np.uint64(0)
            for index in range(alive):
                hashes[kept], places[kept] = hashes[index], places[index]
                kept += np.uint64(counts[firsts[index]] > 1)
            alive = np.int64(kept)
    return result


def ngram_chars(words: Ragged) -> np.ndarray:
    """Count the characters in each row's repeated word n-grams. Column n holds the count for n, from 2 on.

    Up to `LONGEST_TOP`, the count is the length, with spaces, of the commonest n-gram times its frequency; the earliest
    wins a tie. From there up to `LONGEST`, it is the length, without spaces, of the n-grams seen before, in a scan that
    jumps past each.
    """
    return _ngram_chars(words.values, words.offsets, int(words.lengths.max(initial=0)))
