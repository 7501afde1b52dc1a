"""Orders copies for survival: finished documents first, then by `dedup.prefer`, then as in the corpus."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.settings import suggestion
from corpus_assets.stages.clean.cleaned_text import COLUMNS
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.ingest.columns import concatenated
from corpus_assets.steps.protocol import ROW

Preference = Callable[[np.ndarray], np.ndarray]  # from sorted documents to their positions, the preferred one first


def in_corpus_order(documents: np.ndarray) -> np.ndarray:
    return np.arange(len(documents))


def preference_by(corpus: Corpus, sort_keys: list[tuple[str, str]]) -> Preference:
    """Return the order by `sort_keys`, which are columns with "ascending" or "descending". Nulls come last."""
    if not sort_keys:
        return in_corpus_order
    names = [name for name, _ in sort_keys]
    known = {name: None for block in corpus.blocks for name in block.text.info.columns}
    if missing := [name for name in names if name not in known]:
        raise CorpusError(
            f"dedup.prefer: no document has the column {missing[0]!r}, which a step must add or a source keep; "
            + suggestion(missing[0], known, "columns")
        )

    def order(documents: np.ndarray) -> np.ndarray:
        parts = [pa.table({name: pa.nulls(0) for name in names})]
        for number, rows, _ in corpus.by_block(documents):
            tables = list(corpus.blocks[number].text.rows_of(COLUMNS, rows))
            values = concatenated(
                [table.select([ROW, *(name for name in names if name in table.column_names)]) for table in tables]
                or [pa.table({ROW: rows})]
            )
            parts.append(values.take(pc.index_in(rows, values[ROW].combine_chunks())))
        table = concatenated(parts).append_column("_input", pa.array(documents >= corpus.first_record, pa.bool_()))
        keys = [("_input", "ascending"), *(key for key in sort_keys if table[key[0]].type != pa.null())]
        try:
            return pc.sort_indices(table, keys).to_numpy().astype(np.int64)
        except pa.ArrowException as error:
            raise CorpusError(
                f"dedup.prefer: {', '.join(names)} cannot be sorted ({error}); use a number, date or text"
            ) from None

    return order
