"""Defines the step `max_chars`, which removes long documents."""

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.settings import Count
from corpus_assets.steps.protocol import TEXT, Columns, Filter, Rule


class MaxChars(Filter):
    """Removes documents of more than `limit` code points."""

    limit: Count
    """The most code points; the measure is `chars`, and the reason `too_long`."""

    @property
    def reason(self) -> str:
        return "too_long"

    def measure(self, batch: pa.RecordBatch) -> Columns:
        return {"chars": pc.utf8_length(batch[TEXT])}

    def rules(self) -> list[Rule]:
        return [Rule("chars", at_most=self.limit)]
