"""Defines the step `fineweb_quality`, which applies FineWeb's line rules."""

import pyarrow as pa

from corpus_assets.kernels.lines import SHORT_LINE_CHARS
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.settings import Whole
from corpus_assets.steps.protocol import COUNT, Columns, Limit, Rule
from corpus_assets.steps.support.quality_filter import QualityFilter
from corpus_assets.steps.support.text_counts import share, text_counts
from corpus_assets.steps.support.unmarked_text import unmarked_text


class FinewebQuality(QualityFilter):
    """Removes lists and menus, by the shape of their lines (Penedo et al. 2024)."""

    version = 2

    min_punctuated_lines: Limit = 0.12
    """The smallest share of lines that end a sentence, in any script."""
    max_short_lines: Limit = 0.67
    """The largest share of short lines."""
    short_line_chars: Whole = SHORT_LINE_CHARS
    """The most characters in a short line; a Chinese, Japanese or Korean character counts as two."""
    max_duplicate_line_chars: Limit = 0.01
    """The largest share of characters in repeated lines."""
    max_newlines_per_word: Limit = 0.3
    """The most line breaks per word."""

    def measure(self, batch: pa.RecordBatch) -> Columns:
        counts = text_counts(Ragged.from_strings(unmarked_text(batch)), self.short_line_chars)
        lines = counts.of_lines
        return {
            "punctuated_lines": share(lines["terminated"], lines["solid"], counts.unpunctuated),
            "short_lines": share(lines["short"], lines["solid"]),
            "duplicate_line_chars": share(lines["repeated_solid_chars"], lines["chars"] - lines["breaks"]),
            "newlines_per_word": share(lines["breaks"], counts.words.lengths + counts.particles),
            f"{COUNT}skipped_punctuation_rule": counts.unpunctuated,
        }

    def rules(self) -> list[Rule]:
        return [
            Rule("punctuated_lines", at_least=self.min_punctuated_lines),
            Rule("short_lines", at_most=self.max_short_lines),
            Rule("duplicate_line_chars", at_most=self.max_duplicate_line_chars),
            Rule("newlines_per_word", at_most=self.max_newlines_per_word),
        ]
