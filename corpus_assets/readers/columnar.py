"""Parquet, and Arrow in its stream and file forms."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.readers.files import Records, Span, open_raw
from corpus_assets.readers.settings import Files

# Dictionary pages hide how large rows are once decoded, so a batch is limited in rows as well.
_MAX_BATCH_ROWS = 8192
_READ_BUFFER = 4 << 20


def read_parquet(span: Span, settings: Files, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    with open_raw(span.file, settings, read_ahead=False) if span.file.remote else pa.OSFile(span.file.location) as raw:
        file = pq.ParquetFile(
            raw,
            buffer_size=_READ_BUFFER,
            pre_buffer=False,
            page_checksum_verification=True,
            binary_type=pa.large_binary(),
        )
        schema, metadata = file.schema_arrow, file.metadata
        paths = {field: path for field in fields if (path := _path(schema, field))}
        names = [".".join(path) for path in paths.values()]
        available = list(_names(schema))
        rows_before = 0
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            position = rows_before * span.file.size // max(metadata.num_rows, 1)
            rows_before += group.num_rows
            if not group.num_rows or not span.start <= position < span.start + span.size:
                continue
            if not names:
                yield Records(group.num_rows, {}, available)
                continue
            rows = min(max(batch_bytes * group.num_rows // max(group.total_byte_size, 1), 1), _MAX_BATCH_ROWS)
            for batch in file.iter_batches(rows, [number], names, use_threads=False):
                yield _records(batch, paths, available)


def read_arrow(span: Span, settings: Files, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    with open_raw(span.file, settings) if span.file.remote else pa.OSFile(span.file.location) as raw:
        seekable_form = raw.read(6) == b"ARROW1"
        raw.seek(0)
        reader = pa.ipc.open_file(raw) if seekable_form else pa.ipc.open_stream(raw)
        paths = {field: path for field in fields if (path := _path(reader.schema, field))}
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if seekable_form else reader:
            rows = max(batch_bytes * len(batch) // max(batch.nbytes, 1), 1)
            for first in range(0, len(batch), rows):
                yield _records(batch.slice(first, rows), paths, list(_names(reader.schema)))


def _records(batch: pa.RecordBatch, paths: dict[str, list[str]], available: list[str]) -> Records:
    columns = {
        field: pc.struct_field(batch[top], inner) if inner else batch[top] for field, (top, *inner) in paths.items()
    }
    return Records(len(batch), columns, available)


def _path(schema: pa.Schema, field: str) -> list[str] | None:
    if field in schema.names:
        return [field]
    level: Any = schema
    for name in field.split("."):
        if not isinstance(level, pa.Schema | pa.StructType) or level.get_field_index(name) < 0:
            return None
        level = level.field(name).type
    return field.split(".")


def _names(level: Any) -> Iterator[str]:
    for field in level:
        if pa.types.is_struct(field.type):
            yield from (f"{field.name}.{inner}" for inner in _names(field.type))
        else:
            yield field.name
