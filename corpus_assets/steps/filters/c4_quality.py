"""Defines the step `c4_quality`, which applies C4's line and document rules."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.c4_lines import LineRules, clean_lines
from corpus_assets.kernels.characters import classify
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.settings import Count, Text, Whole
from corpus_assets.steps.protocol import COUNT, REMOVAL, TEXT, Columns, Rule, with_columns
from corpus_assets.steps.support.quality_filter import QualityFilter
from corpus_assets.steps.support.text_counts import text_counts
from corpus_assets.steps.support.unmarked_text import shielded_text, unshielded

_NOTICES = ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies")


class C4Quality(QualityFilter):
    """Drops the lines that are not sentences, and then documents with too few left (Raffel et al. 2020)."""

    version = 2

    terminal_punctuation: bool = True
    """Drops lines that do not end a sentence; FineWeb turns this off."""
    min_sentences: Whole | None = 5
    """The fewest sentences in the lines that are left."""
    min_line_words: Whole | None = 3
    """Drops lines of fewer words."""
    max_word_chars: Count | None = 1000
    """Drops lines with a longer word."""
    citations: bool = True
    """Cuts marks such as `[12]`, `[edit]` and `[citation needed]`."""
    lorem_ipsum: bool = True
    """Removes documents with "lorem ipsum"; the measure is `lorem_ipsum_lines`."""
    javascript: bool = True
    """Drops lines with the word "javascript"."""
    curly_bracket: bool = True
    """Removes documents with a `{`; the measure is `curly_bracket_lines`."""
    notices: tuple[Text, ...] = _NOTICES
    """Drops lines with one of these phrases."""

    def _cleaned(self, batch: pa.RecordBatch) -> tuple[Ragged, Columns]:
        switches = {"lorem ipsum": self.lorem_ipsum, "javascript": self.javascript, "{": self.curly_bracket}
        phrases = [*filter(switches.get, switches), *self.notices]
        longest = self.max_word_chars or np.iinfo(np.int64).max
        rules = LineRules(longest, self.min_line_words or 0, self.citations, self.terminal_punctuation)
        texts = Ragged.from_strings(shielded_text(batch))
        cleaned, hits = clean_lines(texts, classify(texts), rules, phrases)
        counts = text_counts(cleaned)

        def lines_with(phrase: str) -> np.ndarray:
            return hits[:, phrases.index(phrase)] if switches[phrase] else np.zeros(len(batch), np.int64)

        return cleaned, {
            "lorem_ipsum_lines": lines_with("lorem ipsum"),
            "curly_bracket_lines": lines_with("{"),
            "sentences": pa.array(counts.of_words["sentences"], mask=counts.unpunctuated),
            f"{COUNT}skipped_sentence_rule": counts.unpunctuated,
        }

    def measure(self, batch: pa.RecordBatch) -> Columns:
        return self._cleaned(batch)[1]

    def rules(self) -> list[Rule]:
        return [
            Rule("lorem_ipsum_lines", at_most=0),
            Rule("curly_bracket_lines", at_most=0),
            Rule("sentences", at_least=self.min_sentences),
        ]

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.annotate:
            return super().apply(batch)
        cleaned, measures = self._cleaned(batch)
        verdicts = dict(self.verdicts(measures))
        # A removed document keeps its text, which shows why it went.
        texts = pc.if_else(verdicts[REMOVAL].is_valid(), batch[TEXT], unshielded(batch, cleaned.strings()))
        if self.thresholds:  # FineWeb-2 applies none of C4's rules
            exempt = np.zeros(len(batch), bool)
            for rows, _, thresholds in self.by_language(batch):
                exempt[rows] = thresholds is not None
            texts = pc.if_else(exempt, batch[TEXT], texts)
            verdicts |= {REMOVAL: pc.if_else(exempt, None, verdicts[REMOVAL]), f"{COUNT}default_thresholds": ~exempt}
        return with_columns(batch, {TEXT: texts, **verdicts})
