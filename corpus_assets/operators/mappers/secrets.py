"""The step `secrets`."""

from collections.abc import Iterator

import pyarrow as pa

from corpus_assets.operators.protocol import COUNT, REMOVAL, TEXT, Operator, Rule, broken_rules, with_columns
from corpus_assets.operators.support.secret_patterns import KEY_HINT, find_keys
from corpus_assets.operators.support.secret_values import ASSIGNED_HINT, URL_HINT, find_assigned, find_in_urls
from corpus_assets.operators.support.spans import Span, replace_spans

_HINT = f"{KEY_HINT}|{URL_HINT}|{ASSIGNED_HINT}"


class Secrets(Operator):
    """Replaces keys, tokens and private keys. With `remove`, the document goes as well."""

    version = 2

    replacement: str = "<SECRET>"
    remove: bool = False
    annotate: bool = False

    def find(self, text: str) -> Iterator[Span]:
        for find in (find_keys, find_assigned, find_in_urls):
            yield from ((start, end, self.replacement) for start, end in find(text))

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        texts, counts = replace_spans(batch[TEXT], _HINT, self.find)
        if self.annotate:
            return with_columns(batch, {"secrets": counts})
        removals = broken_rules({"secrets": counts}, [Rule("secrets", at_most=0 if self.remove else None)])
        return with_columns(batch, {TEXT: texts, REMOVAL: removals, f"{COUNT}found": counts})
