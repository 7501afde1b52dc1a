"""Decontamination measures here what share of each benchmark passage a document holds.

A long passage is a weighted set of n-grams. A phrase must occur whole: it is indexed by its rarest n-gram alone, and
a hit is confirmed by a checksum of the letters around it. A phrase may have a partner, such as a question's answer,
which must occur close by.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.letters import Grams, sample_grams
from corpus_assets.kernels.ragged import Ragged, read_only

_MOST_SHARERS = 4  # a phrase is stock wording if more items than this share even its rarest n-gram
_MOST_GAP = 20  # letters between a phrase and its partner, which is room for "The correct answer is (B)"


class Passages(NamedTuple):
    """Describes each passage that is to be indexed. Passages are sorted by item, and items by benchmark."""

    item: np.ndarray
    benchmark: np.ndarray
    threshold: np.ndarray
    is_phrase: np.ndarray
    unless_stock: np.ndarray  # whether the phrase is left out if it is stock wording
    partner_length: np.ndarray  # 0 without a partner, and negative if it comes before the phrase
    partner_checksum: np.ndarray


class GramIndex(NamedTuple):
    """An inverted index of benchmark n-grams. Its first three arrays have an entry per n-gram and passage."""

    grams: np.ndarray  # sorted
    passages: np.ndarray
    weights: np.ndarray  # a long passage's weights add up to 1
    # These have an entry per passage.
    items: np.ndarray
    thresholds: np.ndarray
    phrase_lengths: np.ndarray  # 0 for a long passage
    phrase_leads: np.ndarray  # the letters before the indexed n-gram
    phrase_checksums: np.ndarray
    partner_lengths: np.ndarray
    partner_checksums: np.ndarray
    # A Bloom filter of three bits in one word, so that most n-grams of a document cost one cached read.
    filter: np.ndarray


class Covered(NamedTuple):
    """Lists each pair of a document and a passage that it covers, in the order of the documents."""

    row: np.ndarray
    passage: np.ndarray
    coverage: np.ndarray
    start: np.ndarray  # of a phrase, in the folded values


@kernel
def _filter_bits(gram: np.uint64) -> np.uint64:
    bits = np.uint64(0)
    for shift in range(46, 64, 6):
        bits |= np.uint64(1) << (gram >> np.uint64(shift) & np.uint64(63))
    return bits


@kernel
def _filter_of(grams: np.ndarray, size: int) -> np.ndarray:
    words = np.zeros(size, np.uint64)
    for gram in grams:
        words[gram & np.uint64(size - 1)] |= _filter_bits(gram)
    return words


@kernel
def _checksum(letters: np.ndarray) -> np.uint64:
    state = np.uint64(0xCBF29CE484222325)
    for letter in letters:
        state = (state ^ np.uint64(letter)) * np.uint64(0x100000001B3)
    return state


@kernel
def _checksums(folded: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    checksums = np.empty(len(starts), np.uint64)
    for row in range(len(starts)):
        checksums[row] = _checksum(folded[starts[row] : starts[row] + lengths[row]])
    return checksums


def checksums(folded: Ragged) -> np.ndarray:
    """Return the checksum by which each folded text is recognized as a partner."""
    return _checksums(folded.values, folded.offsets[:-1], folded.lengths)


def _changes(values: np.ndarray) -> np.ndarray:
    """Mark the first value, and each that differs from the one before it."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def index_grams(folded: Ragged, passages: Passages) -> GramIndex:
    """Build the index of the passages whose letters are `folded`. A passage without an n-gram is left out."""
    hashes, starts = sample_grams(folded)
    order = np.argsort(hashes.values, kind="stable")
    grams, owners = hashes.values[order], np.repeat(np.arange(len(folded), dtype=np.int32), hashes.lengths)[order]
    distinct = _changes(grams) | _changes(owners)
    grams, owners, starts = grams[distinct], owners[distinct], starts[order[distinct]]
    # An n-gram that k items of a benchmark share says little about any one of them.
    new_gram = _changes(grams) | _changes(passages.benchmark[owners])
    gram_number = np.cumsum(new_gram) - 1
    sharers = np.bincount(gram_number, new_gram | _changes(passages.item[owners]))[gram_number]
    weights = 1 / sharers / np.bincount(owners, 1 / sharers)[owners]

    indexed = ~passages.is_phrase[owners]
    seeds = np.flatnonzero(~indexed)
    seeds = seeds[np.lexsort((sharers[seeds], owners[seeds]))]
    seeds = seeds[_changes(owners[seeds])]
    seeds = seeds[(sharers[seeds] <= _MOST_SHARERS) | ~passages.unless_stock[owners[seeds]]]
    indexed[seeds] = True
    lengths, leads = np.where(passages.is_phrase, folded.lengths, 0), np.zeros(len(folded), np.int64)
    leads[owners[seeds]] = starts[seeds] - folded.offsets[owners[seeds]]
    phrases = (lengths, leads, _checksums(folded.values, folded.offsets[:-1], lengths))

    grams, owners, weights = grams[indexed], owners[indexed], weights[indexed].astype(np.float32)
    words = _filter_of(grams, 1 << (int(np.count_nonzero(_changes(grams))) // 2 + 1024).bit_length())
    partners = (passages.partner_length, passages.partner_checksum)
    return GramIndex(grams, owners, weights, passages.item, passages.threshold, *phrases, *partners, words)


@kernel
def _passing(hashes: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Mark the hashes that pass the Bloom filter `words`."""
    found = np.empty(len(hashes), np.uint64)
    for position in range(len(hashes)):  # a loop of its own, so that many cache misses overlap
        found[position] = words[hashes[position] & np.uint64(len(words) - 1)]
    passing = np.empty(len(hashes), np.bool_)
    for position in range(len(hashes)):
        passing[position] = not _filter_bits(hashes[position]) & ~found[position]
    return passing


@kernel
def _has_partner(document: np.ndarray, start: int, end: int, length: int, checksum: np.uint64) -> bool:
    """Tell whether the partner occurs close to the phrase that lies from `start` to `end`."""
    for gap in range(_MOST_GAP + 1):
        first = end + gap if length > 0 else start - gap + length
        if 0 <= first <= len(document) - abs(length) and _checksum(document[first : first + abs(length)]) == checksum:
            return True
    return False


@kernel
def _covered(
    folded: np.ndarray,
    offsets: np.ndarray,
    hashes: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    index: GramIndex,
    scores: np.ndarray,
) -> np.ndarray:
    """Return the document, passage, coverage and start of each match, in one flat array.

    `entries` has each n-gram's first entry in the index, and `scores` a zero for each passage.
    """
    found = [0.0 for _ in range(0)]  # an empty list whose type Numba can tell
    touched = np.empty(len(scores), np.int32)
    number = 0
    for row in range(len(offsets) - 1):
        if number == len(starts) or starts[number] >= offsets[row + 1]:
            continue
        counted, count = {np.int64(-1)}, 0
        while number < len(starts) and starts[number] < offsets[row + 1]:
            is_new = entries[number] not in counted
            counted.add(entries[number])
            for entry in range(entries[number], len(index.grams)):
                if index.grams[entry] != hashes[number]:
                    break
                passage = index.passages[entry]
                length, start = index.phrase_lengths[passage], starts[number] - index.phrase_leads[passage]
                if length:
                    fits = not scores[passage] and offsets[row] <= start <= offsets[row + 1] - length
                    if not fits or _checksum(folded[start : start + length]) != index.phrase_checksums[passage]:
                        continue
                    document, at = folded[offsets[row] : offsets[row + 1]], start - offsets[row]
                    partner, checksum = index.partner_lengths[passage], index.partner_checksums[passage]
                    if partner and not _has_partner(document, at, at + length, partner, checksum):
                        continue
                    for value in (float(row), float(passage), 1.0, float(start)):
                        found.append(value)
                elif not is_new:
                    continue
                if not scores[passage]:
                    touched[count], count = passage, count + 1
                scores[passage] += index.weights[entry]
            number += 1
        for passage in touched[:count]:
            if not index.phrase_lengths[passage] and scores[passage] >= index.thresholds[passage] - 1e-6:
                for value in (float(row), float(passage), scores[passage], -1.0):
                    found.append(value)
            scores[passage] = 0
    return np.array(found)


def covered(folded: Ragged, grams: Grams, index: GramIndex, scores: np.ndarray) -> Covered:
    """Find every passage that a folded document covers up to the passage's threshold.

    `scores` is working memory with a zero for each passage, and is left so. Reusing it saves clearing it per batch.
    """
    index = GramIndex(*map(read_only, index))
    passing = np.flatnonzero(_passing(grams.hashes.values, index.filter))
    hashes, starts = grams.hashes.values[passing], grams.starts[passing].astype(np.int64)
    entries = np.searchsorted(index.grams, hashes)
    found = _covered(folded.values, folded.offsets, hashes, starts, entries, index, scores)
    row, passage, score, start = found.reshape(-1, 4).T
    coverage = np.minimum(score.round(6), 1).astype(np.float32)
    return Covered(row.astype(np.int64), passage.astype(np.int64), coverage, start.astype(np.int64))
