"""Reads Parquet. Only the requested columns are read, and a file is divided by row group."""

import itertools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.readers.arrow_columns import FieldProjection
from corpus_assets.readers.content import FileContent
from corpus_assets.readers.protocol import Reader, Records, Request, RowGroup

# Dictionary pages hide how large rows are once decoded, so a batch is limited in rows as well.
_MAX_BATCH_ROWS = 8192
# A remote column chunk comes in one read, since taking turns between columns would cost a request each time.
_LOCAL_BUFFER, _REMOTE_BUFFER = 4 << 20, 64 << 20
_SAFE_CHUNK_BYTES = 128_000_000  # decoding this much does no harm, so its rows are judged one by one
_SUSPECT_RATIO = 200


class ParquetReader(Reader):
    version = 2
    suffixes = (".parquet", ".pq")
    binary = True

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return head.startswith(b"PAR1\x15")

    def divisible(self, name: str) -> bool:
        return True

    def row_groups(self, content: FileContent) -> list[RowGroup]:
        with content.open_seekable() as stream:
            placed = [group for _, group in _placed(pq.read_metadata(stream), content.stored.size)]
        return [next(same) for _, same in itertools.groupby(placed, lambda group: group.start)]

    def read(self, request: Request) -> Iterator[Records]:
        content = request.content
        in_place = content.path and not content.compression
        with pa.OSFile(content.path) if in_place else content.open_seekable() as stream:
            file = pq.ParquetFile(
                stream,
                buffer_size=_LOCAL_BUFFER if content.stored.local else _REMOTE_BUFFER,
                pre_buffer=False,
                page_checksum_verification=True,
                binary_type=pa.large_binary(),
            )
            projection = FieldProjection(file.schema_arrow, request)
            names = projection.stored_paths()
            chunks = {number: _chunks(file.metadata, number, names) for number in _groups(file.metadata, request)}
            content.stored.expect(_stored_range(chunk) for group_chunks in chunks.values() for chunk in group_chunks)
            for number, group_chunks in chunks.items():
                group = file.metadata.row_group(number)
                count = group.num_rows
                if not names:
                    yield Records(count, {}, projection.available)
                elif problem := _oversized(group_chunks, count, request.max_record_bytes):
                    columns = dict.fromkeys(projection.paths, pa.nulls(count))
                    yield Records(count, columns, projection.available, dict.fromkeys(range(count), problem))
                else:
                    rows = min(max(request.batch_bytes * count // max(group.total_byte_size, 1), 1), _MAX_BATCH_ROWS)
                    yield from map(projection.records, file.iter_batches(rows, [number], names, use_threads=False))


def _placed(metadata: pq.FileMetaData, size: int) -> Iterator[tuple[int, RowGroup]]:
    """Yield the number and nominal byte offset of each row group that has rows.

    The offset is the same share of the file's size as the group's first row is of the file's rows.
    """
    rows_before = 0
    for number in range(metadata.num_row_groups):
        if rows := metadata.row_group(number).num_rows:
            yield number, RowGroup(rows_before * size // max(metadata.num_rows, 1), rows_before)
        rows_before += rows


def _groups(metadata: pq.FileMetaData, request: Request) -> Iterator[int]:
    """Yield the numbers of the row groups that start in the request's range."""
    for number, group in _placed(metadata, request.content.stored.size):
        if group.start >= request.start and (request.stop is None or group.start < request.stop):
            yield number


def _chunks(metadata: pq.FileMetaData, number: int, names: list[str]) -> list[pq.ColumnChunkMetaData]:
    prefixes = tuple(f"{name}." for name in names)
    chunks = map(metadata.row_group(number).column, range(metadata.num_columns))
    return [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes)]


def _stored_range(chunk: pq.ColumnChunkMetaData) -> range:
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    return range(start, start + chunk.total_compressed_size)


def _oversized(chunks: list[pq.ColumnChunkMetaData], rows: int, limit: int) -> str | None:
    """Return the reason why a row group is too large to decode, or None if it is safe.

    The metadata gives sizes only by column chunk, so all of the group's rows are refused together.
    """
    for chunk in chunks:
        size = chunk.total_uncompressed_size
        suspect = size > rows * limit or size > _SUSPECT_RATIO * chunk.total_compressed_size
        if suspect and size > max(limit, _SAFE_CHUNK_BYTES):
            return (
                f"it is in a row group of {rows:,} whose column {chunk.path_in_schema!r} unpacks to {size:,} bytes, "
                f"larger than max_record_bytes ({limit:,})"
            )
    return None
