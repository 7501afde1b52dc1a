"""Sums the kept documents' bytes and tokens by language, to show how well the tokenizer serves each."""

import numpy as np
import pyarrow as pa

from corpus_assets.release.manifest import Size
from corpus_assets.stages.provenance.column_table import KeptColumns

_COLUMN = "language"
_MOST_LANGUAGES = 5000  # a column with more distinct values holds something else
_LONGEST_NAME = 100


def count_languages(columns: KeptColumns) -> dict[str, Size]:
    """Return the sizes by the column `language`. Each document counts once.

    Documents without a language or without text are left out. So is everything, if the column does not hold codes.
    """
    if _COLUMN not in columns.facts.data.survivors.column_names():
        return {}
    schema = pa.schema([field for field in columns.schema() if field.name == _COLUMN])
    if not schema.names or schema.types[0] != pa.string():
        return {}
    totals: dict[str, np.ndarray] = {}
    for number in range(len(columns.facts.corpus.blocks)):
        for documents, table in columns.tables(number, schema):
            sizes = _sizes(columns, documents).append_column(_COLUMN, table[_COLUMN])
            sizes = sizes.filter(sizes["bytes"].to_numpy() > 0).drop_null()
            sums = sizes.group_by(_COLUMN, use_threads=False).aggregate([(name, "sum") for name in Size.model_fields])
            if len(sums) > _MOST_LANGUAGES:
                return {}
            for row in sums.to_pylist():
                amounts = np.array([row[f"{name}_sum"] for name in Size.model_fields])
                totals[row[_COLUMN]] = amounts + totals.get(row[_COLUMN], 0)
            if len(totals) > _MOST_LANGUAGES or max(map(len, totals), default=0) > _LONGEST_NAME:
                return {}
    return {name: Size(**dict(zip(Size.model_fields, totals[name].tolist(), strict=True))) for name in sorted(totals)}


def _sizes(columns: KeptColumns, documents: np.ndarray) -> pa.Table:
    """Return each document's tokens and bytes. A frozen heldout lies in another block than its columns."""
    tokens, sizes = np.zeros((2, len(documents)), np.int64)
    order = np.argsort(documents)
    for number, _, place in columns.facts.corpus.by_block(documents[order]):
        known = columns.facts.kept(number, documents[order[place]])
        tokens[order[place]], sizes[order[place]] = known["length"], known["bytes"]
    return pa.table({"documents": np.ones_like(tokens), "tokens": tokens, "bytes": sizes})
