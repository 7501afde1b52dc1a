"""Defines the base of the quality filters, whose limits may follow each document's language."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import SerializerFunctionWrapHandler, model_serializer

from corpus_assets.errors import CorpusError
from corpus_assets.settings import Text
from corpus_assets.steps.protocol import COUNT, REMOVAL, TEXT, Columns, Filter, Rule, broken_rules, with_columns
from corpus_assets.steps.support.fineweb2 import Thresholds, rows_by_thresholds

_LANGUAGE = "language"


class QualityFilter(Filter):
    """A filter whose defaults were set on English, and which can take FineWeb-2's limits for other languages."""

    thresholds: Literal["fineweb2"] | None = None
    """Treats each document as FineWeb-2 treats its language; English keeps the defaults."""
    language: Text | None = None
    """The language of documents that have no value in the column `language`; by default English."""

    @model_serializer(mode="wrap")
    def _with_given_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Keep a key that is given at its default, since it then overrides `thresholds`."""
        given = self.model_fields_set if self.thresholds else ()
        spelled = serialize(self)
        return {key: spelled.get(key, value) for key, value in self if key in spelled or key in given}

    def by_language(self, batch: pa.RecordBatch) -> Iterator[tuple[np.ndarray, str, Thresholds | None]]:
        """Yield the rows of each language, with its code and with the published thresholds that apply to it, if any."""
        languages = self._languages(batch)
        if self.thresholds:
            yield from rows_by_thresholds(languages, batch[TEXT])
        else:
            for language in languages.unique().to_pylist():
                yield np.flatnonzero(pc.equal(languages, language)), language, None

    def _languages(self, batch: pa.RecordBatch) -> pa.Array:
        if _LANGUAGE not in batch.schema.names:
            if self.thresholds and not self.language:
                raise CorpusError(
                    f"steps: {self.name}: thresholds needs each document's language; put the step language before it, "
                    "keep the source's field language, or give this step a language, such as `language: de`"
                )
            return pa.repeat(self.language or "en", len(batch))
        try:
            return batch[_LANGUAGE].cast(pa.string()).fill_null(self.language or "en")
        except pa.ArrowException:
            raise CorpusError(
                f"steps: {self.name}: the column language holds {batch[_LANGUAGE].type}, not codes such as de; "
                "put the step language before it, which replaces that column"
            ) from None

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.annotate or not self.thresholds:
            return super().apply(batch)
        measures = self.measure(batch)
        return with_columns(batch, {**self.verdicts(measures), **self._verdicts_by_language(batch, measures)})

    def _verdicts_by_language(self, batch: pa.RecordBatch, measures: Columns) -> Columns:
        details, by_defaults = np.full(len(batch), None, object), np.zeros(len(batch), bool)
        for rows, _, thresholds in self.by_language(batch):
            broken = broken_rules(
                {name: values.take(rows) for name, values in measures.items()},
                self._rules_under(thresholds) if thresholds else self.rules(),
            )
            if thresholds:
                broken = pc.binary_join_element_wise(broken, thresholds.language, " for ")
            details[rows], by_defaults[rows] = broken.to_numpy(zero_copy_only=False), thresholds is None
        return {REMOVAL: pa.array(details, pa.string()), f"{COUNT}default_thresholds": by_defaults}

    def _rules_under(self, thresholds: Thresholds) -> list[Rule]:
        """Return the rules with a language's limits in the place of those that the recipe does not give."""
        open_keys = type(self).model_fields.keys() - self.model_fields_set
        limits = {key: limit for key, limit in thresholds.limits.items() if key in open_keys}
        return self.model_copy(update=limits).rules()
