"""Defines the step `min_chars`, which removes short documents."""

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.settings import Count
from corpus_assets.steps.protocol import TEXT, Columns, Filter, Rule


class MinChars(Filter):
    """Removes documents of fewer than `limit` code points."""

    limit: Count
    """The fewest code points; the measure is `chars`, and the reason `too_short`."""

    @property
    def reason(self) -> str:
        return "too_short"

    def measure(self, batch: pa.RecordBatch) -> Columns:
        return {"chars": pc.utf8_length(batch[TEXT])}

    def rules(self) -> list[Rule]:
        return [Rule("chars", at_least=self.limit)]
