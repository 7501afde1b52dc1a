"""The step `gopher_quality`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.characters import classify
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.words import count_present, split_words
from corpus_assets.operators.protocol import COUNT, TEXT, Columns, Filter, Limit, Rule
from corpus_assets.operators.support.stop_words import STOP_WORDS
from corpus_assets.operators.support.text_counts import TextCounts, share, text_counts
from corpus_assets.settings import Text, Texts, Whole


class GopherQuality(Filter):
    """Removes text that does not look like prose (Rae et al. 2021, appendix A)."""

    min_words: Whole | None = 50
    max_words: Whole | None = 100_000
    min_mean_word_length: Limit = 3
    max_mean_word_length: Limit = 10
    max_hashes_per_word: Limit = 0.1
    max_ellipses_per_word: Limit = 0.1
    max_bullet_lines: Limit = 0.9
    max_ellipsis_lines: Limit = 0.3
    min_alphabetic_words: Limit = 0.8
    min_stop_words: Whole | None = 2
    stop_words: Texts | None = None  # in the place of those of each document's language
    language: Text = "en"  # of documents that have none in the column `language`

    def measure(self, batch: pa.RecordBatch) -> Columns:
        counts = text_counts(Ragged.from_strings(batch[TEXT]))
        words, lines, total, unspaced = counts.of_words, counts.of_lines, counts.words.lengths, counts.unspaced
        stop_words = self._stop_words(batch, counts)
        return {
            "words": words["real"] - words["unspaced"] // 2,
            "mean_word_length": share(words["real_chars"], words["real"], unspaced),
            "hashes_per_word": share(lines["hashes"], total),
            "ellipses_per_word": share(lines["ellipses"], total),
            "bullet_lines": share(lines["bulleted"], lines["lines"]),
            "ellipsis_lines": share(lines["trailing_off"], lines["lines"]),
            "alphabetic_words": share(words["with_letter"], total, unspaced),
            "stop_words": stop_words,
            f"{COUNT}skipped_word_rules": unspaced,
            f"{COUNT}skipped_stop_words": stop_words.is_null(),
        }

    def _stop_words(self, batch: pa.RecordBatch, counts: TextCounts) -> pa.Array:
        """How many distinct ones each document has, or null if there is no list for it."""
        languages = pa.repeat(self.language, len(batch))
        if "language" in batch.schema.names and not self.stop_words:
            languages = batch["language"].cast(pa.string()).fill_null(self.language)
        found = np.full(len(batch), -1)
        for language in languages.unique().to_pylist():
            code = language.lower().replace("_", "-").partition("-")[0]
            if listed := self.stop_words or STOP_WORDS.get(code, "").split():
                spelled = Ragged.from_texts(listed)
                rows = np.flatnonzero(pc.equal(languages, language))
                own = counts.words if len(rows) == len(batch) else counts.words.take(rows)
                found[rows] = count_present(own, split_words(spelled, classify(spelled)).values)
        return pa.array(found, mask=(found < 0) | counts.unspaced)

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
