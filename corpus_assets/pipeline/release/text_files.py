"""Sorts the kept documents' rows into a text output's order, out of core, and writes its parts from them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.batches import batched_by_weight, chunk_edges
from corpus_assets.outputs.parts import Part
from corpus_assets.outputs.protocol import TextOutput
from corpus_assets.outputs.text_rows import row_schema
from corpus_assets.runtime.files import sha256_of
from corpus_assets.runtime.memory import Sizes, release_memory
from corpus_assets.runtime.page_cache import start_writing
from corpus_assets.runtime.shuffle import Runs, file_of, runs_in
from corpus_assets.runtime.table_shuffle import read_table_range, write_table_runs
from corpus_assets.stages.context import Context
from corpus_assets.stages.provenance.column_table import KeptColumns
from corpus_assets.stages.provenance.document_rows import rows_of_block
from corpus_assets.stages.write.order import Order

_CHUNK = 4_000_000  # tokens or characters; fixed, since a chunk becomes a Parquet row group
_TASKS_PER_WORKER = 2  # few, since each is sent the whole corpus's description


@dataclass(frozen=True)
class TextWriter:
    """Writes the parts of a text output from sorted runs of rows."""

    folder: Path
    output: TextOutput
    schema: pa.Schema
    order: Order
    runs: list[Path]
    read_length: float  # the tokens or characters that are read from the runs at once

    def write(self, part: Part) -> dict[str, str]:
        """Write one part, and return its checksum by path."""
        file = self.folder / part.file
        self.output.write_rows(file, self.schema, self._tables(part))
        release_memory()  # or Arrow keeps the tables' memory, and the worker pool mistakes that for a leak
        start_writing(file)
        return {part.file: sha256_of(file)}

    def _tables(self, part: Part) -> Iterator[pa.Table]:
        offsets = self.order.offsets[part.first : part.last + 1]
        edges = np.array(chunk_edges(offsets, _CHUNK))
        for batch in batched_by_weight(np.diff(offsets[edges]), self.read_length):
            batch_edges = edges[batch.start : batch.stop + 1]
            rows = read_table_range(self.runs, part.first + batch_edges[0], part.first + batch_edges[-1])
            yield from (rows[low:high] for low, high in itertools.pairwise(batch_edges - batch_edges[0]))


def text_writer(context: Context, folder: Path, output: TextOutput, kept: KeptColumns, order: Order) -> TextWriter:
    """Sort the kept documents' rows into runs by position, reading each block once, and return their writer."""
    (columns,) = context.run("Merging the columns' types", KeptColumns.schema, [(kept,)])
    weights = [block.text.info.bytes + block.count for block in kept.facts.corpus.blocks]
    tasks = []
    for batch in batched_by_weight(weights, sum(weights) / (_TASKS_PER_WORKER * context.workers.count)):
        entry = context.store.entry(
            Runs, "rows", order.key, kept.previous and kept.previous.name, batch.start, batch.stop
        )
        tasks.append((entry, kept, range(batch.start, batch.stop), columns, order, context.sizes))
    context.run("Sorting texts", _sort, [task for task in tasks if not task[0].ready()])
    runs = runs_in(task[0] for task in tasks)
    per_byte = order.offsets[-1] / sum(file_of(run, "arrow").stat().st_size for run in runs)
    return TextWriter(folder, output, row_schema(columns), order, runs, context.sizes.run_bytes / 2 * per_byte)


def _sort(entry: Runs, kept: KeptColumns, blocks: range, columns: pa.Schema, order: Order, sizes: Sizes) -> None:
    def batches() -> Iterator[tuple[np.ndarray, pa.Table]]:
        for number in blocks:
            for documents, table in rows_of_block(kept, number, columns, sizes.batch_bytes):
                places, rows = order.places(documents)
                for first in range(0, len(rows), len(table)):  # copies can make a batch many times larger
                    chunk = slice(first, first + len(table))
                    yield places[chunk], table.take(rows[chunk])

    write_table_runs(entry, batches(), sizes.run_bytes)
    release_memory()
