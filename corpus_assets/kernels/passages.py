"""A passage is a line or a paragraph. Line dedup hashes passages and cuts chosen ones out with these functions."""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.characters import LETTER, classify
from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.lines import hash_and_length, line_at
from corpus_assets.kernels.ragged import Ragged, offsets_from

# Byte offsets into all the texts: the passage's start, the end of its last line, and the end of the blank lines after
# it. `opens` says that the passage follows a blank line or starts its text.
PLACE = np.dtype([("start", np.int64), ("end", np.int64), ("gap_end", np.int64), ("opens", np.bool_)])


class Passages(NamedTuple):
    hashes: Ragged  # by text
    places: np.ndarray  # a PLACE for each hash


@kernel
def _find(
    values: np.ndarray, offsets: np.ndarray, all_classes: np.ndarray, paragraphs: bool, min_chars: int
) -> tuple[np.ndarray, ...]:
    most = len(values) // 2 + len(offsets)
    hashes, places = np.empty(most, np.uint64), np.empty(most, PLACE)
    edges, count = np.zeros(len(offsets), np.int64), 0
    for row in range(len(offsets) - 1):
        base = offsets[row]
        text, classes = values[base : offsets[row + 1]], all_classes[base : offsets[row + 1]]
        at, opens = np.int64(0), True
        while at < len(text):
            start, end, state, chars, lettered = at, at, np.uint64(0), 0, False
            while at < len(text):
                first, last, _, following = line_at(classes, at)
                if first < last and (end < at or (start < at and not paragraphs)):
                    break
                at = np.minimum(following, len(text))
                if first < last:
                    value, length = hash_and_length(text, first, last)
                    state = (state ^ state >> np.uint64(31)) * np.uint64(0xFF51AFD7ED558CCD) + value
                    end, chars = at, chars + length
                    while first < last and not lettered:
                        lettered, first = classes[first] & LETTER != 0, first + 1
            if lettered and chars >= min_chars:
                hashes[count], place = state, places[count]
                place.start, place.end, place.gap_end, place.opens = base + start, base + end, base + at, opens
                count += 1
            opens = bool(end < at)
        edges[row + 1] = count
    return hashes[:count], edges, places[:count]


def find_passages(texts: Ragged, paragraphs: bool, min_chars: int) -> Passages:
    """Hash and locate the lines, or the paragraphs, that have a letter and at least `min_chars` characters.

    A paragraph is a run of non-blank lines. Each line is trimmed before it is hashed and measured.
    """
    hashes, edges, places = _find(texts.values, texts.offsets, classify(texts), paragraphs, min_chars)
    return Passages(Ragged(hashes, edges), places)


@kernel
def _cut_ends(places: np.ndarray) -> np.ndarray:
    ends, opens = np.empty(len(places), np.int64), False
    for index, place in enumerate(places):
        opens = place.opens or (opens and place.start == ends[index - 1])
        ends[index] = place.gap_end if opens else place.end
    return ends


def without_passages(texts: Ragged, places: np.ndarray) -> Ragged:
    """Remove the passages at `places` from the texts.

    Removing a whole paragraph removes the blank lines after it too.
    """
    starts, ends = places["start"], _cut_ends(places)
    kept_starts, kept_ends = np.append(0, ends), np.append(starts, len(texts.values))
    values = Ragged.from_ranges(texts.values, kept_starts, kept_ends - kept_starts).values
    return Ragged(values, texts.offsets - offsets_from(ends - starts)[np.searchsorted(ends, texts.offsets, "right")])
