"""Orders copies for survival: finished documents first, then by `dedup.prefer`, then as in the corpus."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.settings import suggestion
from corpus_assets.stages.clean.cleaned_text import COLUMNS
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.ingest.columns import common_schema, concatenated, conformed
from corpus_assets.steps.protocol import ROW

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"

Preference = Callable[[np.ndarray], np.ndarray]  # from sorted documents to their positions, the preferred one first


def in_corpus_order(documents: np.ndarray) -> np.ndarray:
    return np.arange(len(documents))


def preference_by(corpus: Corpus, sort_keys: list[tuple[str, str]]) -> Preference:
    """Return the order by `sort_keys`, which are columns with "ascending" or "descending". Nulls come last.

    A column has the type that it has in the release. In one of text, numbers come first and are ordered by value.
    """
    if not sort_keys:
        return in_corpus_order
    names = [name for name, _ in sort_keys]
    known = {name: None for block in corpus.blocks for name in block.text.info.columns}
    if missing := [name for name in names if name not in known]:
        raise CorpusError(
            f"dedup.prefer: no document has the column {missing[0]!r}, which a step must add or a source keep; "
            + suggestion(missing[0], known, "columns")
        )
    stored = common_schema(table.schema for block in corpus.blocks for table in block.text.tables(COLUMNS))
    schema = pa.schema([field for field in stored if field.name in names])

    def order(documents: np.ndarray) -> np.ndarray:
        parts = [schema.empty_table()]
        for number, rows, _ in corpus.by_block(documents):
            tables = list(corpus.blocks[number].text.rows_of(COLUMNS, rows))
            values = concatenated(
                [table.select([ROW, *(name for name in names if name in table.column_names)]) for table in tables]
                or [pa.table({ROW: rows})]
            )
            parts.append(conformed(values.take(pc.index_in(rows, values[ROW].combine_chunks())), schema))
        table = pa.concat_tables(parts).combine_chunks()
        keys = [(pa.array(documents >= corpus.first_record, pa.bool_()), "ascending")]
        for name, direction in sort_keys:
            if table[name].type == pa.string():
                keys.append((_numbers_in(table[name]), direction))
            if table[name].type != pa.null():
                keys.append((table[name], direction))
        numbered = pa.table({str(number): column for number, (column, _) in enumerate(keys)})
        try:
            directions = [(str(number), direction) for number, (_, direction) in enumerate(keys)]
            return pc.sort_indices(numbered, directions).to_numpy().astype(np.int64)
        except pa.ArrowException as error:
            raise CorpusError(
                f"dedup.prefer: {', '.join(names)} cannot be sorted ({error}); use a number, date or text"
            ) from None

    return order


def with_first(is_first: np.ndarray, preference: Preference) -> Preference:
    """Return the order in which the documents of this mask come before all others."""

    def order(documents: np.ndarray) -> np.ndarray:
        preferred = preference(documents)
        return preferred[np.argsort(~is_first[documents[preferred]], kind="stable")]

    return order


def _numbers_in(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the number that each text spells, or null."""
    return pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None).cast(pa.float64())
