"""The step `secrets`."""

from collections.abc import Iterator

import pyarrow as pa

from corpus_assets.operators.protocol import COUNT, REMOVAL, TEXT, Operator, Rule, broken_rules, with_columns
from corpus_assets.operators.support.secret_patterns import HINT, find_secrets
from corpus_assets.operators.support.spans import Span, replace_spans


class Secrets(Operator):
    """Replaces keys, tokens and private keys. With `remove`, the document goes as well."""

    replacement: str = "<SECRET>"
    remove: bool = False
    annotate: bool = False

    def find(self, text: str) -> Iterator[Span]:
        return ((start, end, self.replacement) for start, end in find_secrets(text))

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        texts, counts = replace_spans(batch[TEXT], HINT, self.find)
        if self.annotate:
            return with_columns(batch, {"secrets": counts})
        removals = broken_rules({"secrets": counts}, [Rule("secrets", at_most=0 if self.remove else None)])
        return with_columns(batch, {TEXT: texts, REMOVAL: removals, f"{COUNT}found": counts})
