"""Defines the step `gopher_quality`, which applies Gopher's quality rules."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import classify
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.words import count_present, split_words
from corpus_assets.settings import Texts, Whole
from corpus_assets.steps.protocol import COUNT, Columns, Limit, Rule
from corpus_assets.steps.support.compounds import joining_hyphens
from corpus_assets.steps.support.quality_filter import QualityFilter
from corpus_assets.steps.support.stop_words import STOP_WORDS
from corpus_assets.steps.support.text_counts import TextCounts, share, text_counts
from corpus_assets.steps.support.unmarked_text import unmarked_text


class GopherQuality(QualityFilter):
    """Removes text that does not look like prose (Rae et al. 2021, appendix A)."""

    version = 2

    min_words: Whole | None = 50
    """The fewest words, not counting punctuation."""
    max_words: Whole | None = 100_000
    """The most words, not counting punctuation."""
    min_mean_word_length: Limit = 3
    """The fewest characters in the mean word."""
    max_mean_word_length: Limit = 10
    """The most characters in the mean word."""
    max_hashes_per_word: Limit = 0.1
    """The most `#` characters per word."""
    max_ellipses_per_word: Limit = 0.1
    """The most ellipses per word."""
    max_bullet_lines: Limit = 0.9
    """The largest share of lines that start with `•` or `-`."""
    max_ellipsis_lines: Limit = 0.3
    """The largest share of lines that end in an ellipsis."""
    min_alphabetic_words: Limit = 0.8
    """The smallest share of words that have a letter; a punctuation mark counts as a word."""
    min_stop_words: Whole | None = 2
    """The fewest distinct stop words of the document's language."""
    stop_words: Texts | None = None
    """Replaces the built-in stop words, which are eight for each of 22 languages, and those of `thresholds`."""

    def measure(self, batch: pa.RecordBatch) -> Columns:
        texts = unmarked_text(batch)
        counts = text_counts(Ragged.from_strings(texts))
        words, lines, particles, unspaced = counts.of_words, counts.of_lines, counts.particles, counts.unspaced
        total = counts.words.lengths + particles
        letters = words["real_chars"] + lines["hangul_syllables"]  # a syllable block has at least two
        stop_words, hyphens = self._stop_words(batch, counts), self._kept_hyphens(batch, texts, counts)
        return {
            "words": words["real"] - words["unspaced"] // 2 + particles,
            "mean_word_length": share(letters, words["real"], unspaced),
            "hashes_per_word": share(lines["hashes"], total),
            "ellipses_per_word": share(lines["ellipses"], total),
            "bullet_lines": share(lines["bulleted"], lines["lines"]),
            "ellipsis_lines": share(lines["trailing_off"], lines["lines"]),
            "alphabetic_words": share(words["with_letter"] + particles - hyphens, total - 2 * hyphens, unspaced),
            "stop_words": stop_words,
            f"{COUNT}skipped_word_rules": unspaced,
            f"{COUNT}skipped_stop_words": stop_words.is_null(),
        }

    def _kept_hyphens(self, batch: pa.RecordBatch, texts: pa.Array, counts: TextCounts) -> np.ndarray:
        """Count the hyphens that are words to our splitter, but were none when `thresholds` were set."""
        hyphens = np.zeros(len(batch), np.int64)
        for rows, _, thresholds in self.by_language(batch) if self.thresholds else ():
            if thresholds and thresholds.keeps_hyphens:
                hyphens[rows] = joining_hyphens(texts.take(rows), counts.words.take(rows))
        return hyphens

    def _stop_words(self, batch: pa.RecordBatch, counts: TextCounts) -> pa.Array:
        """Count the distinct stop words in each document, or give null if there is no list for its language."""
        found = np.full(len(batch), -1)
        for rows, listed in self._stop_word_lists(batch):
            if listed:
                words = counts.words if len(rows) == len(batch) else counts.words.take(rows)
                capitals = [word.upper() for word in listed]
                found[rows] = np.maximum(_count_listed(words, listed), _count_listed(words, capitals))
        # Korean joins its stop words to the word before, so that only a list of the user's can apply.
        return pa.array(found, mask=(found < 0) | counts.unspaced | (counts.korean & (not self.stop_words)))

    def _stop_word_lists(self, batch: pa.RecordBatch) -> Iterator[tuple[np.ndarray, Sequence[str]]]:
        """Yield the rows that share a list of stop words, with that list."""
        if self.stop_words:
            yield np.arange(len(batch)), self.stop_words
            return
        for rows, language, thresholds in self.by_language(batch):
            code = language.lower().replace("_", "-").partition("-")[0]
            yield rows, thresholds.stop_words if thresholds else STOP_WORDS.get(code, "").split()

    def rules(self) -> list[Rule]:
        return [
            Rule("words", self.min_words, self.max_words),
            Rule("mean_word_length", self.min_mean_word_length, self.max_mean_word_length),
            Rule("hashes_per_word", at_most=self.max_hashes_per_word),
            Rule("ellipses_per_word", at_most=self.max_ellipses_per_word),
            Rule("bullet_lines", at_most=self.max_bullet_lines),
            Rule("ellipsis_lines", at_most=self.max_ellipsis_lines),
            Rule("alphabetic_words", at_least=self.min_alphabetic_words),
            Rule("stop_words", at_least=self.min_stop_words),
        ]


def _count_listed(words: Ragged, listed: Sequence[str]) -> np.ndarray:
    spelled = Ragged.from_texts(listed)
    return count_present(words, split_words(spelled, classify(spelled)).values)
