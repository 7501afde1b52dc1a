"""A costly step that counts its documents in a file beside it. It is copied next to a benchmark's recipe."""

from pathlib import Path

import pyarrow as pa

from corpus_assets.steps.filters.language import Language


class CountedLanguage(Language):
    """Identifies each document's language from its whole text."""

    sample_chars: int | None = None

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        with Path(__file__).with_name("scored.txt").open("a") as counts:
            counts.write(f"{len(batch)}\n")
        return super().apply(batch)
