"""The kept documents as the rows of a text output, and the checksums of their texts by which those are verified."""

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
    """The documents that the block answers for, with their rows, in batches. `columns` is `kept.schema()`."""
    schema, done = row_schema(columns), [np.empty(0, np.int64)]
    for documents, table in kept.tables(number, columns):
        done.append(documents)
        order = np.argsort(documents)
        yield from _rows(kept.facts, documents[order], table.take(order), schema, batch_bytes)
    yield from _rows(kept.facts, np.setdiff1d(kept.documents(number), np.concatenate(done)), None, schema, batch_bytes)


def _rows(
    facts: DocumentFacts, documents: np.ndarray, columns: pa.Table | None, schema: pa.Schema, batch_bytes: int
) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """For sorted `documents`. Without `columns`, theirs are null."""
    names = pa.array(facts.corpus.source_names)
    for number, rows, place in facts.corpus.by_block(documents):
        for some in chunks(facts.data.texts[number].lengths(rows), batch_bytes):
            own = documents[place][some]
            known = facts.kept(number, own)
            values = {
                "uid": known["uid"],
                "source": names.take(facts.sources(number, own)),
                "text": facts.data.texts[number].take(rows[some], known["bytes"]).strings().cast(pa.string()),
                "cluster_size": known["cluster_size"],
            }
            given = iter(own_columns(columns[place][some], schema) if columns is not None and columns.columns else [])
            arrays = [values[f.name] if f.name in values else next(given, pa.nulls(len(own), f.type)) for f in schema]
            yield own, pa.table(arrays, schema)


def write_text_checksums(folder: Path, facts: DocumentFacts) -> None:
    def checksums() -> Iterator[Columns]:
        for number, rows in facts.stretches():
            documents = rows.start + np.flatnonzero(facts.selection.reason[rows] == Reason.KEPT)
            known, own = facts.kept(number, documents), facts.rows(number, documents)
            for some in chunks(known["bytes"], _HASHED_BYTES):
                texts = facts.data.texts[number].take(own[some], known["bytes"][some])
                yield {"uid": known["uid"][some], "checksum": token_sums(texts)}

    write_table(folder, release.TEXT_CHECKSUMS, checksums())
