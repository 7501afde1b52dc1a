"""Marks what a document and a benchmark item share, in both of them."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from corpus_assets.commands.inspect.benchmark_items import Item
from corpus_assets.kernels.letters import GRAM_LETTERS, folding_table

_NEARBY = 200  # letters from a match within which a short answer or choice belongs to it
_LEAST_LETTERS = 3
_BASE = np.uint64(0x9E3779B97F4A7C15)
_folding = cache(folding_table)


class Stretch(NamedTuple):
    text: str
    marked: bool


class _Symbols(NamedTuple):
    """Holds one reading of a text, as symbols that each know the character that they come from."""

    values: np.ndarray
    characters: np.ndarray


class _Text:
    """Holds a text in the readings that are compared, and which of its characters are marked."""

    def __init__(self, text: str) -> None:
        self.text, self.marked = text, np.zeros(len(text), bool)
        points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
        spellings = _folding()[np.minimum(points, len(_folding()) - 1)]
        self.verbatim = _Symbols(points, np.arange(len(points)))
        self.letters, self.with_digits = (
            _Symbols(spellings[spellings > least], np.nonzero(spellings > least)[0]) for least in (ord("9"), 0)
        )

    def stretches(self) -> list[Stretch]:
        """Split the text at its marks. What is not compared, such as punctuation, does not interrupt a mark."""
        marked, letters = self.marked.copy(), self.letters.characters
        anchors = np.union1d(letters, np.flatnonzero(marked))
        for gap in np.flatnonzero(marked[anchors[:-1]] & marked[anchors[1:]] & (np.diff(anchors) > 1)):
            marked[anchors[gap] : anchors[gap + 1]] = True
        edges = [0, *(np.flatnonzero(np.diff(marked)) + 1).tolist(), len(marked)]
        pairs = itertools.pairwise(edges)
        return [Stretch(self.text[start:end], bool(marked[start])) for start, end in pairs if start < end]


def overlap(text: str, item: Item | None, known: np.ndarray | None) -> tuple[list[Stretch], list[Stretch]]:
    """Split a document and an item into stretches, marking those that they share.

    `known` marks the characters that the screen's index matched, which samples only a part of each item.
    """
    document, other = _Text(text), _Text(item.text if item else "")
    if known is not None:
        document.marked |= known
    for one, another in [(document, other), (other, document)]:
        one.marked[_shared(one.letters, another.letters)] = True
        one.marked[_shared(one.with_digits, another.with_digits)] = True
    for part in item.parts if item else ():
        _mark_short_part(document, other, _Text(part).with_digits.values.tobytes())
    for one, another in [(document, other), (other, document)]:
        # Equal text that touches a mark extends it, over a closing bracket or a final number.
        equal = _shared(one.verbatim, another.verbatim)
        for run in np.split(equal, np.flatnonzero(np.diff(equal) > 1) + 1):
            one.marked[run] |= one.marked[run].any()
    return document.stretches(), other.stretches()


def _mark_short_part(document: _Text, item: _Text, part: bytes) -> None:
    """Mark a question or a choice that is too short for an n-gram, where the document has it close to a mark."""
    if not _LEAST_LETTERS <= len(part) < GRAM_LETTERS:
        return
    values, characters = document.with_digits.values.tobytes(), document.with_digits.characters
    marked, at = document.marked[characters], -1
    while (at := values.find(part, at + 1)) >= 0:
        if marked[max(at - _NEARBY, 0) : at + len(part) + _NEARBY].any():
            document.marked[characters[at : at + len(part)]] = True
            if (place := item.with_digits.values.tobytes().rfind(part)) >= 0:
                item.marked[item.with_digits.characters[place : place + len(part)]] = True


def _shared(symbols: _Symbols, others: _Symbols) -> np.ndarray:
    """Return the characters of `symbols` that lie in an n-gram which `others` has too."""
    starts = np.flatnonzero(np.isin(_grams(symbols.values), _grams(others.values)))
    covered = np.zeros(len(symbols.values), bool)
    for offset in range(GRAM_LETTERS):
        covered[starts + offset] = True
    return symbols.characters[covered]


def _grams(values: np.ndarray) -> np.ndarray:
    hashes = np.zeros(max(len(values) - GRAM_LETTERS + 1, 0), np.uint64)
    for offset in range(GRAM_LETTERS):
        hashes = hashes * _BASE + values[offset : offset + len(hashes)]
    return hashes
