"""Counts the words and lines of a batch once, for all of the quality filters that follow each other."""

import threading
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import classify
from corpus_assets.kernels.lines import SHORT_LINE_CHARS, count_lines, row_hashes
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.words import count_words, split_words

_KOREAN_WORDS_PER_PARTICLE = 3  # Debian's translated messages have 1.37 English words for each Korean one


class TextCounts(NamedTuple):
    words: Ragged
    of_words: np.ndarray  # WORD_COUNTS
    of_lines: np.ndarray  # LINE_COUNTS

    def take(self, rows: np.ndarray) -> "TextCounts":
        return TextCounts(self.words.take(rows), self.of_words[rows], self.of_lines[rows])

    def joined(self, other: "TextCounts") -> "TextCounts":
        of_words, of_lines = np.append(self.of_words, other.of_words), np.append(self.of_lines, other.of_lines)
        return TextCounts(Ragged.joined([self.words, other.words]), of_words, of_lines)

    @property
    def unspaced(self) -> np.ndarray:
        """Tell which texts are mainly in a script without spaces, so that their words are unknown."""
        return 2 * self.of_words["unspaced"] > self.of_words["real"]

    @property
    def korean(self) -> np.ndarray:
        """Tell which texts are mainly in Hangul."""
        return 2 * self.of_lines["hangul_words"] > self.of_words["real"]

    @property
    def particles(self) -> np.ndarray:
        """Estimate how many more words each text would have in English, since Korean ones include their particles."""
        return self.of_lines["hangul_words"] // _KOREAN_WORDS_PER_PARTICLE

    @property
    def unpunctuated(self) -> np.ndarray:
        """Tell which texts are mainly in a script that does not mark the end of a sentence."""
        return 2 * self.of_words["unpunctuated"] > self.of_words["real"]


class _LastSplit(threading.local):
    keys = np.empty(0, np.uint64)  # the hash of each text
    short_line_chars: int
    counts: TextCounts


_latest = _LastSplit()


def text_counts(texts: Ragged, short_line_chars: int = SHORT_LINE_CHARS) -> TextCounts:
    """Count the words and lines of each text, reusing this thread's last results for texts that have not changed."""
    keys = row_hashes(texts)
    rows, new = np.zeros(len(keys), np.int64), np.ones(len(keys), bool)
    if len(_latest.keys) and _latest.short_line_chars == short_line_chars:
        order = np.argsort(_latest.keys)
        rows = order[np.searchsorted(_latest.keys, keys, sorter=order) % len(order)]
        new = _latest.keys[rows] != keys
    if new.all():
        counts = _split(texts, short_line_chars)
    elif new.any():
        rows[new] = len(_latest.keys) + np.arange(new.sum())
        counts = _latest.counts.joined(_split(texts.take(np.flatnonzero(new)), short_line_chars)).take(rows)
    else:
        counts = _latest.counts if np.array_equal(keys, _latest.keys) else _latest.counts.take(rows)
    _latest.keys, _latest.short_line_chars, _latest.counts = keys, short_line_chars, counts
    return counts


def _split(texts: Ragged, short_line_chars: int) -> TextCounts:
    classes = classify(texts)
    words = split_words(texts, classes)
    return TextCounts(words, count_words(words), count_lines(texts, classes, short_line_chars))


def share(part: np.ndarray, whole: np.ndarray, unknown: np.ndarray | None = None) -> pa.Array:
    """Return `part / whole`, with 0 where there is no whole and null where the mask `unknown` is set."""
    return pa.array(part / np.maximum(whole, 1), mask=unknown)
