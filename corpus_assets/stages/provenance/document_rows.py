"""Builds the rows of a text output from the kept documents, and writes the checksums that verify their texts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.hashes import token_sums
from corpus_assets.outputs.text_rows import own_columns, row_schema
from corpus_assets.release import layout as release
from corpus_assets.release.tables import write_table
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.provenance.column_table import KeptColumns
from corpus_assets.stages.provenance.document_facts import Columns, DocumentFacts

_HASHED_BYTES = 8_000_000


def rows_of_block(
    kept: KeptColumns, number: int, columns: pa.Schema, batch_bytes: int
) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """Yield `kept.documents(number)` in batches, each with its output rows. `columns` is `kept.schema()`."""
    schema, done = row_schema(columns), [np.empty(0, np.int64)]
    for documents, table in kept.tables(number, columns):
        done.append(documents)
        order = np.argsort(documents)
        yield from _rows(kept.facts, documents[order], table.take(order), schema, batch_bytes)
    yield from _rows(kept.facts, np.setdiff1d(kept.documents(number), np.concatenate(done)), None, schema, batch_bytes)


def _rows(
    facts: DocumentFacts, documents: np.ndarray, columns: pa.Table | None, schema: pa.Schema, batch_bytes: int
) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """Yield the sorted `documents` in batches, each with its output rows. Without `columns`, those values are null."""
    names = pa.array(facts.corpus.source_names)
    for number, rows, place in facts.corpus.by_block(documents):
        for chunk in chunks(facts.data.texts[number].lengths(rows), batch_bytes):
            batch = documents[place][chunk]
            known = facts.kept(number, batch)
            values = {
                "uid": known["uid"],
                "source": names.take(facts.sources(number, batch)),
                "text": facts.data.texts[number].take(rows[chunk], known["bytes"]).strings().cast(pa.string()),
                "cluster_size": known["cluster_size"],
            }
            given = iter(own_columns(columns[place][chunk], schema) if columns is not None and columns.columns else [])
            arrays = [values[f.name] if f.name in values else next(given, pa.nulls(len(batch), f.type)) for f in schema]
            yield batch, pa.table(arrays, schema)


def write_text_checksums(folder: Path, facts: DocumentFacts) -> None:
    def checksums() -> Iterator[Columns]:
        for number, rows in facts.stretches():
            documents = rows.start + np.flatnonzero(facts.selection.reason[rows] == Reason.KEPT)
            known, block_rows = facts.kept(number, documents), facts.rows(number, documents)
            for chunk in chunks(known["bytes"], _HASHED_BYTES):
                texts = facts.data.texts[number].take(block_rows[chunk], known["bytes"][chunk])
                yield {"uid": known["uid"][chunk], "checksum": token_sums(texts)}

    write_table(folder, release.TEXT_CHECKSUMS, checksums())
