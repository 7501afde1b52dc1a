"""Reads a piece as batches of documents, with the fields that the source maps."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.ingest.columns import as_column, concatenated
from corpus_assets.ingest.file_access import require_unchanged
from corpus_assets.ingest.pieces import Piece
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.operators.protocol import RESERVED_COLUMNS, ROW
from corpus_assets.readers.fields import as_ids, as_label, as_text, render_chat
from corpus_assets.readers.files import Records, Span
from corpus_assets.readers.registry import read_records
from corpus_assets.readers.separators import too_large
from corpus_assets.recipe.sources import Source

_RECORD_COST = 64


@dataclass
class Documents:
    payload: Ragged  # UTF-8 bytes, or token ids
    labels: dict[str, Ragged]  # by field
    columns: dict[str, pa.Array]  # the fields that the source keeps
    problems: dict[int, str]
    repaired: int


@dataclass
class Tally:
    """What reading a piece has found so far."""

    records: list[int] = field(default_factory=list)  # per span
    found: set[str] = field(default_factory=set)
    available: dict[str, None] = field(default_factory=dict)


def read_documents(piece: Piece, largest_id: int, batch_bytes: int, tally: Tally) -> Generator[Documents, None, None]:
    """Small files and row groups are joined, so that later steps pay their fixed costs once per batch."""
    held: list[Documents] = []
    size = 0
    for span in piece.spans:
        for records in _records(span, piece.source, batch_bytes, tally):
            held.append(_documents(records, piece.source, largest_id))
            size += held[-1].payload.values.nbytes + _RECORD_COST * records.count
            size += sum(label.values.nbytes for label in held[-1].labels.values())
            if size >= batch_bytes // 2:
                yield _joined(held)
                size = 0
    if held:
        yield _joined(held)


def _records(span: Span, source: Source, batch_bytes: int, tally: Tally) -> Iterator[Records]:
    tally.records.append(0)
    try:
        for records in read_records(span, source, source.fields, batch_bytes):
            if span.limit is not None and (left := span.limit - tally.records[-1]) < records.count:
                columns = {name: column[:left] for name, column in records.columns.items()}
                problems = {row: problem for row, problem in records.problems.items() if row < left}
                records = Records(left, columns, records.available, problems)
            tally.records[-1] += records.count
            tally.found.update(records.columns)
            if len(tally.available) < 100:
                tally.available.update(dict.fromkeys(records.available))
            if span.file.folder:
                records.columns[""] = [span.file.folder] * records.count
            yield records
            if tally.records[-1] == span.limit:
                break
    except Exception:
        require_unchanged(span.file, source)  # a file that is being rewritten also looks damaged
        raise
    require_unchanged(span.file, source)


def _documents(records: Records, source: Source, largest_id: int) -> Documents:
    def column(name: str) -> Any:
        return records.columns[name] if name in records.columns else [None] * records.count

    problems = records.problems
    repaired: set[int] = set()
    if source.pretokenized:
        payload = as_ids(column(source.payload), source.payload, largest_id, problems)
    else:
        texts = render_chat(column(source.text), source.chat, problems) if source.chat else column(source.text)
        payload = as_text(texts, source.text, problems, repaired)
    if payload.values.nbytes > source.max_record_bytes:
        oversized = np.flatnonzero(payload.lengths * payload.values.itemsize > source.max_record_bytes)
        problems.update(dict.fromkeys(oversized.tolist(), too_large(source.max_record_bytes)))
    names = dict.fromkeys([source.solution, source.derived_from, group_field(source)])
    labels = {name: as_label(column(name), name, problems) for name in names if name is not None}
    kept = records.columns if source.keep == "all" else source.kept_fields
    columns = {name: as_column(column(name)) for name in kept if name not in ("", source.payload, *RESERVED_COLUMNS)}
    return Documents(payload, labels, columns, problems, len(repaired))


def group_field(source: Source) -> str | None:
    """The label that holds the group. The empty name stands for the file's folder."""
    if source.group:
        return source.group.column or ""
    return "" if source.separator == "file" else None


def _joined(held: list[Documents]) -> Documents:
    """Empties `held`."""
    parts = held.copy()
    held.clear()
    if len(parts) == 1:
        return parts[0]
    starts = offsets_from([len(part.payload) for part in parts]).tolist()
    return Documents(
        Ragged.joined([part.payload for part in parts]),
        {name: Ragged.joined([part.labels[name] for part in parts]) for name in parts[0].labels},
        _joined_columns(parts),
        {start + row: text for start, part in zip(starts, parts, strict=False) for row, text in part.problems.items()},
        sum(part.repaired for part in parts),
    )


def _joined_columns(parts: list[Documents]) -> dict[str, pa.Array]:
    if not any(part.columns for part in parts):
        return {}
    joined = concatenated([pa.table({ROW: pa.nulls(len(part.payload))} | part.columns) for part in parts])
    return {name: joined[name].combine_chunks() for name in joined.column_names if name != ROW}
