"""Collects and writes the kept documents' columns: the fields that sources keep, and the columns that steps add."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.kernels.keys import look_up, positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.tables import read_batches, to_numpy, write_table
from corpus_assets.stages.clean.reasons import Reason, is_removal
from corpus_assets.stages.ingest.columns import common_schema, conformed, storable
from corpus_assets.stages.ingest.raw_text import text_paths, without_paths
from corpus_assets.stages.provenance.document_facts import DocumentFacts
from corpus_assets.steps.protocol import ROW


@dataclass(frozen=True)
class KeptColumns:
    """Reads the columns of the kept documents.

    A frozen heldout takes the columns of its input record. If that record is gone, it takes its columns from the
    `previous` release.
    """

    facts: DocumentFacts
    previous: Path | None

    def schema(self) -> pa.Schema:
        """Return the columns that the inputs and steps give now, typed to fit values from `previous` too."""
        schemas = list(self.facts.data.survivors.column_schemas())
        names = {name for schema in schemas for name in schema.names} - {ROW}
        if self._earlier and (self.facts.data.duplicates.record < 0).any():
            schemas.append(self._without_text(pq.read_schema(self._earlier).empty_table()).schema)
        return pa.schema([storable(field) for field in common_schema(schemas) if field.name in names])

    @property
    def _earlier(self) -> Path | None:
        return self.previous / release.COLUMNS if self.previous and (self.previous / release.COLUMNS).exists() else None

    def documents(self, number: int) -> np.ndarray:
        """Return the kept documents whose columns block `number` supplies. Each has exactly one such block."""
        first, last = self.facts.corpus.offsets[number : number + 2]
        reasons = self.facts.selection.reason[first:last]
        if number in self.facts.corpus.inputs:
            return self._standing_for(first + np.flatnonzero(~is_removal(reasons)))
        return first + np.flatnonzero((reasons == Reason.KEPT) & (self.facts.data.duplicates.record[first:last] < 0))

    def tables(self, number: int, schema: pa.Schema) -> Iterator[tuple[np.ndarray, pa.Table]]:
        """Yield, in batches, the documents of `documents(number)` that have columns, with a table of their columns."""
        facts = self.facts
        for table in facts.data.survivors.column_tables(number):
            documents = facts.corpus.offsets[number] + table[ROW].to_numpy()
            kept = ~is_removal(facts.selection.reason[documents])
            yield self._standing_for(documents[kept]), conformed(table.filter(kept), schema)
        if (
            number not in facts.corpus.inputs
            and self._earlier
            and schema.names
            and len(carried := self.documents(number))
        ):
            uids = facts.data.duplicates.uid[carried]
            for table in read_batches(self._earlier):
                found = positions_in(uids, to_numpy(table["uid"]))
                yield carried[found[found >= 0]], conformed(self._without_text(table.filter(found >= 0)), schema)

    def _without_text(self, earlier: pa.Table) -> pa.Table:
        """Leave the documents' raw text out of an earlier release's columns, where a kept field may still hold it."""
        sources = {block.piece.code: block.piece.source for block in self.facts.corpus.inputs.values()}
        columns = {}
        for name in earlier.column_names:
            paths = [path for source in sources.values() if source.keep for path in text_paths(name, source)]
            columns[name] = without_paths(earlier[name], paths)
        return pa.table(columns)

    def _standing_for(self, records: np.ndarray) -> np.ndarray:
        """Return the input documents `records`, with each one that is still held out replaced by its frozen heldout."""
        held_out = self.facts.selection.reason[records] == Reason.STILL_HELD_OUT
        if held_out.any():
            record_of = self.facts.data.duplicates.record
            frozen = np.flatnonzero((record_of >= records[0]) & (record_of <= records[-1]))
            matched, places = look_up(records, record_of[frozen])
            records = records.copy()
            records[places] = frozen[matched]
        return records


def write_columns(folder: Path, columns: KeptColumns) -> None:
    """Write the uid and the columns of each kept document that has any. Without columns, no table is written."""
    if not (schema := columns.schema()).names:
        return
    uid, blocks = pa.field("uid", pa.int64()), range(len(columns.facts.corpus.blocks))
    tables = (
        table.add_column(0, uid, pa.array(columns.facts.data.duplicates.uid[documents]))
        for number in blocks
        for documents, table in columns.tables(number, schema)
    )
    write_table(folder, release.COLUMNS, tables, schema=schema.insert(0, uid))
