"""Gathers a corpus step's rows on the workers, and has the step decide: over all of them, or by ranges of hashes.

Gathered rows go to scratch files in runs. Each run is sorted into classes by the top bits of the hash, so that any
range of classes is one slice of each run.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.kernels.sorting import by_class
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.batches import BlockReader
from corpus_assets.stages.ingest.columns import concatenated
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.protocol import ROW

_MOST_CLASS_BITS = 16
_GATHERED_PER_BYTE = 32  # a generous guess at the bytes gathered per byte of text, from which the classes are counted
_RUNS_IN_MEMORY = 2  # sorting a run, or joining a range, holds it twice
_DECISION = "decision.arrow"


class _Gathered(Entry[Info]):
    """Holds one block's runs as the batches of numbered Arrow files. A new file starts where the schema changes."""

    edges = Column()  # per run, the offset of each class
    file = Column()  # per run

    def rows_in(self, classes: slice) -> pa.Table:
        """Return a copy of the rows of these classes, so that no file stays mapped."""
        bounds, tables = iter(self.edges[:, [classes.start, classes.stop]].tolist()), []
        for number in range(self.file[-1] + 1):
            with pa.memory_map(os.fspath(self.path / f"{number}.arrow")) as mapped:
                file = pa.ipc.open_file(mapped)
                runs = [file.get_batch(run)[slice(*next(bounds))] for run in range(file.num_record_batches)]
                tables.append(pa.table(pa.concat_batches(runs)))
        return _joined(tables)


class Decided(Entry[Info]):
    """Holds the decision over one range, as an Arrow file. If it has ROW, it is sorted by that."""

    def table(self) -> pa.Table:
        with pa.memory_map(os.fspath(self.path / _DECISION)) as mapped:
            return pa.ipc.open_file(mapped).read_all()


@dataclass(frozen=True)
class Decision:
    """Gives a step's decision to the workers that apply it."""

    parts: list[Decided]

    def about(self, documents: slice) -> pa.Table:
        """Return the rows about these documents, or the whole decision if it has no ROW."""
        tables = [rows_about(part.table(), documents) for part in self.parts]
        return pa.concat_tables(tables, promote_options="permissive")


def rows_about(decision: pa.Table, documents: slice) -> pa.Table:
    """Narrow a decision whose chunks are each sorted by ROW to some documents, without copying it."""
    if ROW not in decision.column_names:
        return decision
    chunks = []
    for chunk in decision.to_batches():
        rows = chunk[ROW].to_numpy()
        limits = np.minimum([documents.start, documents.stop], np.iinfo(rows.dtype).max).astype(rows.dtype)
        chunks.append(chunk[slice(*np.searchsorted(rows, limits))])
    return pa.Table.from_batches(chunks, decision.schema)


def decide(context: Context, step: CorpusStep, readers: list[BlockReader]) -> Decision:
    """Gather from these blocks and decide. The result lies in the scratch folder."""
    store, run_bytes = context.store, context.sizes.run_bytes // _RUNS_IN_MEMORY
    with step.loaded() as loaded:
        hash_column = loaded.hash_column
    expected_runs = _GATHERED_PER_BYTE * sum(int(reader.text.offsets[-1]) for reader in readers) // run_bytes
    bits = min(expected_runs.bit_length(), _MOST_CLASS_BITS) if hash_column else 0
    gathered = [store.entry(_Gathered, "gathered", number) for number in range(len(readers))]
    tasks = [
        (entry, step, reader, hash_column, bits, run_bytes) for entry, reader in zip(gathered, readers, strict=True)
    ]
    class_bytes = np.zeros(1 << bits, np.int64)
    for _, block_bytes in context.as_done(f"{step.name}: gathering", _gather, tasks):
        class_bytes += block_bytes
    if not (gathered := [entry for entry in gathered if entry.has("edges")]):
        return Decision([])
    ranges = batched_by_weight(class_bytes, run_bytes)
    parts = [store.entry(Decided, "decided", classes.start) for classes in ranges]
    decisions = [(part, step, gathered, classes) for part, classes in zip(parts, ranges, strict=True)]
    by_document = context.run(f"{step.name}: deciding", _decide, decisions)
    if len(parts) == 1 or all(by_document):
        return Decision(parts)
    whole = store.entry(Decided, "decided")
    context.run(f"{step.name}: merging", _merge, [(whole, Decision(parts))])
    return Decision([whole])


def _gathered_tables(step: CorpusStep, reader: BlockReader) -> Iterator[pa.Table]:
    for row_run in reader.row_runs():
        if len(row_run.batch):
            yield from (_as_table(rows, step, "gather") for rows in _gather_batch(step, row_run.batch))


def _gather_batch(step: CorpusStep, batch: pa.RecordBatch) -> Iterator[object]:
    with step.loaded() as loaded:
        result = loaded.gather(batch)
        yield from result if isinstance(result, Iterator | list) else [result]


def _as_table(rows: object, step: CorpusStep, method: str) -> pa.Table:
    if not isinstance(rows, pa.Table | pa.RecordBatch):
        raise CorpusError(f"corpus_steps: {step.name}.{method} gave a {type(rows).__name__}; give an Arrow table")
    table = pa.table(rows)
    # polars hands over strings as views, which Arrow cannot yet reorder.
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    columns = [column.cast(plain[column.type]) if column.type in plain else column for column in table.columns]
    return pa.table(columns, table.column_names)


def _runs(tables: Iterable[pa.Table], run_bytes: int) -> Iterator[pa.Table]:
    held, size = list[pa.Table](), 0
    for table in tables:
        held.append(table)
        if (size := size + table.nbytes) >= run_bytes:
            yield _joined(held)
            held, size = [], 0
    if held:
        yield _joined(held)


def _joined(tables: list[pa.Table]) -> pa.Table:
    """Concatenate tables into one chunk. A column's type may differ among them, as where a batch has only nulls."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables).combine_chunks()
    return concatenated(tables)


def _gather(
    entry: _Gathered, step: CorpusStep, reader: BlockReader, hash_column: str | None, bits: int, run_bytes: int
) -> np.ndarray:
    """Write one block's runs, and return about how many bytes each class has."""
    class_bytes = np.zeros(1 << bits, np.int64)
    schema, file = None, -1
    with entry.create() as draft, ExitStack() as files:
        for run in _runs(_gathered_tables(step, reader), run_bytes):
            edges = np.array([0, len(run)])
            if hash_column:
                classes = _classes(run, hash_column, bits, step)
                order, edges = by_class(np.arange(len(run), dtype=np.int32), classes, 1 << bits)
                run = run.take(order)
            if run.schema != schema:
                schema, file = run.schema, file + 1
                writer = files.enter_context(pa.ipc.new_file(draft.path / f"{file}.arrow", schema))
            writer.write_batch(pa.record_batch([column.combine_chunks() for column in run.columns], schema))
            draft.append(edges=edges[None, :], file=np.array([file]))
            class_bytes += np.diff(edges) * run.nbytes // max(len(run), 1)
    return class_bytes


def _classes(run: pa.Table, hash_column: str, bits: int, step: CorpusStep) -> np.ndarray:
    hashes = run[hash_column] if hash_column in run.column_names else None
    if hashes is None or hashes.null_count or hashes.type not in (pa.uint16(), pa.uint32(), pa.uint64()):
        raise CorpusError(
            f"corpus_steps: {step.name}.gather must give its hash_column {hash_column!r}, as uint16, uint32 or uint64 "
            "without nulls"
        )
    return hashes.to_numpy() >> (hashes.type.bit_width - bits) if bits else np.zeros(len(run), np.int32)


def _decide(entry: Decided, step: CorpusStep, gathered: list[_Gathered], classes: slice) -> bool:
    """Write the decision over one range of classes, and tell whether it has ROW."""
    rows = _joined([block.rows_in(classes) for block in gathered])
    with step.loaded() as loaded:
        result = loaded.decide(rows)
    del rows
    return store_decision(entry, step, result, "decide")


def store_decision(entry: Decided, step: CorpusStep, result: object, method: str) -> bool:
    """Write the decision that the step's `method` returned, and tell whether it has ROW."""
    decision = _as_table(result, step, method)
    if by_document := ROW in decision.column_names:
        if not len(decision):  # empty lists give no type
            decision = decision.set_column(decision.column_names.index(ROW), ROW, pa.array([], pa.int64()))
        if decision[ROW].null_count or not pa.types.is_integer(decision[ROW].type):
            raise CorpusError(
                f"corpus_steps: {step.name}.{method} must give {ROW} as it got it: integers without nulls"
            )
        decision = decision.take(np.argsort(decision[ROW].to_numpy(), kind="stable"))
    with entry.create() as draft:
        _write(draft.path / _DECISION, decision.combine_chunks())
    return by_document


def _merge(entry: Decided, decision: Decision) -> None:
    """Write a decision that is not about single documents as one chunk, so that a batch can use it without a copy."""
    with entry.create() as draft:
        _write(draft.path / _DECISION, decision.about(slice(0, 0)).combine_chunks())


def _write(file: Path, table: pa.Table) -> None:
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)
