"""Reduces text to the letters and digits that decontamination compares, and samples n-grams of them.

Spaces are dropped along with punctuation, so `farmer's`, `farmers` and `farmer s` are the same text.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels import unicode
from corpus_assets.kernels.blocks import BLOCK, bytes_between, copy_block, lowest_bit, word_at
from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.lexer import decode_at
from corpus_assets.kernels.ragged import Ragged, read_only

GRAM_LETTERS = 20
_PADDING = 2 * BLOCK  # the kernels read and write whole blocks, so folded text has this much room after its end
_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)
_HAN = [(0x3400, 0xA000), (0x20000, 0x3FFFF)]
# Case comes from Python's own tables, so it is folded only in the blocks where all supported versions agree.
_SETTLED_CASE = [range(0x1C80), range(0x1C90, 0xA720)]
_IGNORED = [(0x02B9, 0x0300), (0x0640, 0x0641), (0xFE00, 0xFE10)]  # apostrophe letters, tatweel, variation selectors


def folding_table() -> np.ndarray:
    """Return the bytes that each code point folds to, as rows of four that are padded with zeros.

    An ASCII letter or digit stands for itself. Any other letter becomes one byte of a hash, and a Han character three,
    since it says about as much as three letters. The last row serves all later code points.
    """
    points = np.arange(0x40000, dtype=np.uint32)
    hashed = (points * np.uint32(0x9E3779B1)).view(np.uint8).reshape(-1, 4)[:, ::-1] | 0x80
    characters = list(map(chr, range(0x20000)))
    solid = np.flatnonzero(np.isin(np.array(list(map(unicode.category, characters)), "U1"), ["L", "M", "N"]))
    plain = np.zeros((len(points), 4), np.uint8)
    plain[solid, 0] = np.where(solid < 0x80, solid, hashed[solid, 0])
    for start, stop in _HAN:
        plain[start:stop, :3] = hashed[start:stop, :3]
    for start, stop in _IGNORED:
        plain[start:stop] = 0
    plain[[point for point in solid.tolist() if unicode.is_accent(characters[point])]] = 0
    table, spelled = plain.tobytes(), bytearray(plain)
    for point in solid.tolist():
        if (simple := _simplified(characters[point])) != characters[point]:
            parts = b"".join(table[4 * ord(part) : 4 * ord(part) + 4].rstrip(b"\0") for part in simple)
            spelled[4 * point : 4 * point + 4] = parts[:4].ljust(4, b"\0")
    return np.frombuffer(spelled, np.uint8).reshape(-1, 4)


def _simplified(character: str) -> str:
    """Decompose a character and fold its case."""
    parts = unicode.normalize("NFKD", character)
    return parts.casefold() if any(ord(parts[0]) in points for points in _SETTLED_CASE) else parts


@kernel
def _fold(values: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    folded = np.empty(2 * len(values) + _PADDING, np.uint8)  # two bytes fold to at most four
    ascii_table = table[:128, 0].copy()
    edges = np.zeros(len(offsets), np.int64)
    filled = _NONE
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            size = min(end - at, BLOCK)
            if at + BLOCK <= len(values):
                size = min(size, lowest_bit(bytes_between(values, at, 0x80, 0xFF)))
            else:
                size = int(values[at] < 0x80)
            for index in range(np.uint64(at), np.uint64(at + size)):
                byte = ascii_table[values[index]]
                folded[filled] = byte
                filled += np.uint64(byte != 0)
            at += size
            while at < end and values[at] >= 0x80:
                point, width = decode_at(values, at)
                for index in range(4):
                    byte = table[min(point, len(table) - 1), index]
                    folded[filled] = byte
                    filled += np.uint64(byte != 0)
                at += width
        edges[row + 1] = filled
    return folded[: np.int64(filled) + _PADDING], edges


def fold(texts: Ragged, table: np.ndarray) -> Ragged:
    """Keep each text's letters and digits, without case or accents. The values are padded past the last row."""
    return Ragged(*_fold(texts.values, texts.offsets, read_only(table)))


def padded(folded: Ragged) -> Ragged:
    """Restore the padding of folded texts whose rows were taken or joined."""
    return Ragged(np.append(folded.values, np.zeros(_PADDING, np.uint8)), folded.offsets)


@kernel
def _digits_in_block(folded: np.ndarray, at: int, end: int) -> np.uint64:
    if at >= end:
        return _NONE
    return bytes_between(folded, at, 48, 57) & _ALL >> np.uint64(BLOCK - min(end - at, BLOCK))


@kernel
def _without_digits(folded: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    letters = np.empty(len(folded), np.uint8)
    edges = np.zeros(len(offsets), np.int64)
    filled = 0
    for row in range(len(offsets) - 1):
        end = offsets[row + 1]
        for at in range(offsets[row], end, BLOCK):
            kept = ~bytes_between(folded, at, 48, 57) & _ALL >> np.uint64(BLOCK - min(end - at, BLOCK))
            while kept:  # a run of letters at a time
                first, carried = lowest_bit(kept), kept + (kept & _NONE - kept)
                copy_block(folded, at + first, letters, filled)
                filled += lowest_bit(carried) - first
                kept &= carried
        edges[row + 1] = filled
    return letters[: filled + _PADDING], edges


def without_digits(folded: Ragged) -> Ragged:
    """Drop the digits from the result of `fold`, so that texts which differ only in their numbers become equal."""
    return Ragged(*_without_digits(folded.values, folded.offsets))


class Grams(NamedTuple):
    """Holds the sampled n-grams of folded texts, in order and with repeats."""

    hashes: Ragged
    starts: np.ndarray  # each n-gram's position in the folded values


@kernel
def _sampled(folded: np.ndarray) -> np.ndarray:
    """Mark each position whose second letter triple ranks below its first, third and fourth."""
    ranks = np.empty(len(folded) - 2, np.uint8)
    for at in range(len(ranks)):  # both loops compile to vector instructions
        ranks[at] = np.uint8(folded[at] * 73 + folded[at + 1] * 151 + folded[at + 2] * 29)
    marks = np.empty(len(ranks) - 3, np.uint8)
    for at in range(len(marks)):
        marks[at] = (ranks[at + 1] < ranks[at]) & (ranks[at + 1] < ranks[at + 2]) & (ranks[at + 1] <= ranks[at + 3])
    return marks


@kernel
def _grams(folded: np.ndarray, offsets: np.ndarray, near_digits: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    marks = _sampled(folded)
    hashes = np.empty(len(folded) // 2 + 1, np.uint64)  # neighbouring positions are never both marked
    starts = np.empty(len(hashes), np.uint32)
    edges = np.zeros(len(offsets), np.int64)
    count = _NONE
    for row in range(len(offsets) - 1):
        end, behind = offsets[row + 1], _NONE
        last = end - GRAM_LETTERS + 1
        for at in range(offsets[row], last, BLOCK):
            if near_digits:
                here = _digits_in_block(folded, at, end)
                nearby, behind = behind | here | _digits_in_block(folded, at + BLOCK, end), here
                if not nearby:
                    continue
            chosen = bytes_between(marks, at, 1, 1) & _ALL >> np.uint64(BLOCK - min(last - at, BLOCK))
            while chosen:
                start = at + lowest_bit(chosen)
                chosen &= chosen - _ONE
                state = word_at(folded, start) * np.uint64(0x9E3779B97F4A7C15)
                state = ((state ^ state >> np.uint64(32)) + word_at(folded, start + 8)) * np.uint64(0xD6E8FEB86659FD93)
                state = (state ^ state >> np.uint64(32)) + word_at(folded, start + GRAM_LETTERS - 8)
                state *= np.uint64(0xFF51AFD7ED558CCD)
                hashes[count], starts[count] = state ^ state >> np.uint64(32), start
                count += _ONE
        edges[row + 1] = count
    return hashes[:count], edges, starts[:count]


def sample_grams(folded: Ragged, near_digits: bool = False) -> Grams:
    """Hash about a quarter of the runs of `GRAM_LETTERS` in the result of `fold` or `without_digits`.

    A run's own letters decide whether it is chosen, so equal passages give equal n-grams wherever they stand. With
    `near_digits`, a run that starts more than `BLOCK` letters from any digit may be skipped.
    """
    hashes, edges, starts = _grams(folded.values, folded.offsets, near_digits)
    return Grams(Ragged(hashes, edges), read_only(starts))
