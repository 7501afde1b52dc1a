"""The table of the documents' columns: those that sources keep, and those that steps add."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from corpus_assets.cleaning.cleaned_text import COLUMNS
from corpus_assets.cleaning.reasons import is_removal
from corpus_assets.ingest.columns import common_schema, conformed
from corpus_assets.operators.protocol import ROW
from corpus_assets.provenance.document_facts import DocumentFacts
from corpus_assets.release import layout as release
from corpus_assets.release.tables import write_table


def write_columns(folder: Path, facts: DocumentFacts) -> None:
    """Writes the uid and the columns of each kept document that has any. Without columns there is no table."""
    schemas = [table.schema for block in facts.corpus.blocks for table in block.text.tables(COLUMNS)]
    if not schemas:
        return
    schema = common_schema([pa.schema([("uid", pa.int64())]), *schemas])
    schema = schema.remove(schema.get_field_index(ROW))

    def kept() -> Iterator[pa.Table]:
        for block, rows in facts.corpus.ranges():
            for table in block.text.tables(COLUMNS):
                documents = rows.start + table[ROW].to_numpy()
                table = table.append_column("uid", pa.array(facts.data.duplicates.uid[documents]))
                yield conformed(table.filter(~is_removal(facts.selection.reason[documents])), schema)

    write_table(folder, release.COLUMNS, kept(), schema=schema)
