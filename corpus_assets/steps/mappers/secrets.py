"""Defines the step `secrets`, which masks credentials."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from corpus_assets.steps.protocol import COUNT, REMOVAL, TEXT, Operator, Rule, broken_rules, with_columns
from corpus_assets.steps.support.secret_patterns import KEY_HINT, find_keys
from corpus_assets.steps.support.secret_values import ASSIGNED_HINT, URL_HINT, find_assigned, find_in_urls
from corpus_assets.steps.support.spans import Span, replace_spans

_FINDERS = {KEY_HINT: find_keys, ASSIGNED_HINT: find_assigned, URL_HINT: find_in_urls}


class Secrets(Operator):
    """Replaces keys, tokens and private keys. With `remove`, the document goes as well."""

    version = 2

    replacement: str = "<SECRET>"
    """The text that replaces a secret."""
    remove: bool = False
    """Removes every document that has a secret."""
    annotate: bool = False
    """Adds the count `secrets` as a column, and changes nothing."""

    def _spans(self, find: Callable[[str], Iterator[tuple[int, int]]], text: str) -> Iterator[Span]:
        return ((start, end, self.replacement) for start, end in find(text))

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        finders = {hint: partial(self._spans, find) for hint, find in _FINDERS.items()}
        texts, counts = replace_spans(batch[TEXT], finders)
        if self.annotate:
            return with_columns(batch, {"secrets": counts})
        removals = broken_rules({"secrets": counts}, [Rule("secrets", at_most=0 if self.remove else None)])
        return with_columns(batch, {TEXT: texts, REMOVAL: removals, f"{COUNT}found": counts})
