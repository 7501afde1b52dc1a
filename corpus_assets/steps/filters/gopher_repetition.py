"""Defines the step `gopher_repetition`, which applies Gopher's repetition rules."""

import pyarrow as pa

from corpus_assets.kernels.ngrams import LONGEST, LONGEST_TOP, ngram_chars
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.protocol import COUNT, Columns, Limit, Rule
from corpus_assets.steps.support.quality_filter import QualityFilter
from corpus_assets.steps.support.text_counts import share, text_counts
from corpus_assets.steps.support.unmarked_text import unmarked_text


class GopherRepetition(QualityFilter):
    """Removes text that repeats its paragraphs, lines or phrases (Rae et al. 2021, table A1)."""

    version = 2

    max_repeated_paragraphs: Limit = 0.30
    """The largest share of paragraphs that repeat an earlier one."""
    max_repeated_paragraph_chars: Limit = 0.20
    """The largest share of characters in repeated paragraphs."""
    max_repeated_lines: Limit = 0.30
    """The largest share of lines that repeat an earlier one."""
    max_repeated_line_chars: Limit = 0.20
    """The largest share of characters in repeated lines."""
    max_top_2gram_chars: Limit = 0.20
    """The largest share of characters in the commonest 2-gram of words."""
    max_top_3gram_chars: Limit = 0.18
    """The largest share of characters in the commonest 3-gram of words."""
    max_top_4gram_chars: Limit = 0.16
    """The largest share of characters in the commonest 4-gram of words."""
    max_repeated_5gram_chars: Limit = 0.15
    """The largest share of characters in repeated 5-grams of words."""
    max_repeated_6gram_chars: Limit = 0.14
    """The largest share of characters in repeated 6-grams of words."""
    max_repeated_7gram_chars: Limit = 0.13
    """The largest share of characters in repeated 7-grams of words."""
    max_repeated_8gram_chars: Limit = 0.12
    """The largest share of characters in repeated 8-grams of words."""
    max_repeated_9gram_chars: Limit = 0.11
    """The largest share of characters in repeated 9-grams of words."""
    max_repeated_10gram_chars: Limit = 0.10
    """The largest share of characters in repeated 10-grams of words."""

    def measure(self, batch: pa.RecordBatch) -> Columns:
        counts = text_counts(Ragged.from_strings(unmarked_text(batch)))
        lines, ngrams, unspaced = counts.of_lines, ngram_chars(counts.words), counts.unspaced
        measures = {
            "repeated_paragraphs": share(lines["repeated_paragraphs"], lines["paragraphs"]),
            "repeated_paragraph_chars": share(lines["repeated_paragraph_chars"], lines["chars"]),
            "repeated_lines": share(lines["repeated_pieces"], lines["pieces"]),
            "repeated_line_chars": share(lines["repeated_piece_chars"], lines["chars"]),
            f"{COUNT}skipped_ngram_rules": unspaced,
        }
        for n in range(2, LONGEST + 1):
            name = f"top_{n}gram_chars" if n <= LONGEST_TOP else f"repeated_{n}gram_chars"
            measures[name] = share(ngrams[:, n], lines["chars"], unspaced)
        return measures

    def rules(self) -> list[Rule]:
        return [Rule(key.removeprefix("max_"), at_most=limit) for key, limit in self if key.startswith("max_")]
