"""Defines the schemas of a release's provenance tables, and writes and reads those tables."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.release import layout as release

_ORIGIN = [("uid", pa.int64()), ("source", pa.int16()), ("file", pa.string()), ("row", pa.int64())]
_PLACE = [("family", pa.int64()), ("split", pa.int8()), ("length", pa.int32()), ("truncated", pa.bool_())]
_FATE = [("reason", pa.string()), ("kept_uid", pa.int64()), ("similarity", pa.float64())]
_DIGEST = pa.binary(16)

DOCUMENTS = pa.schema(
    [
        *_ORIGIN,
        *_PLACE,
        ("group_key", pa.int64()),
        ("bytes", pa.int32()),
        ("digest", _DIGEST),
        ("checksum", pa.uint32()),
        ("cluster_size", pa.int32()),
        ("copies", pa.int32()),
    ]
)
REMOVED = pa.schema([*_ORIGIN, *_FATE, ("detail", pa.string()), ("family", pa.int64()), ("group_key", pa.int64())])
FAMILIES = pa.schema(
    [("source", pa.int16()), ("group", pa.string()), ("family", pa.int64()), ("group_key", pa.int64())]
)
LINKS = pa.schema(
    [(name, pa.int64()) for name in ("family", "uid", "other_uid", "group_key", "other_group_key")]
    + [("kind", pa.string())]
)
HELDOUTS = pa.schema(
    [("uid", pa.int64()), ("source", pa.string()), *_ORIGIN[2:], *_PLACE, ("small", pa.bool_()), *_FATE]
    + [("group", pa.string()), ("group_key", pa.int64())]
    + [
        field
        for key in ("text", "solution", "parent")
        for field in [(f"{key}_digest", _DIGEST), (f"{key}_chars", pa.uint32())]
    ]
    + [("text", pa.large_string()), ("token_ids", pa.large_list(pa.uint32()))]
    + [("read_digest", _DIGEST), ("read_chars", pa.uint32()), ("bytes", pa.int32())]
    + [("shared_group_key", pa.int64()), ("record_uid", pa.int64())]
)
UNCUT_HELDOUTS = pa.schema([("uid", pa.int64()), ("text", pa.large_string())])
EXCLUDED = pa.schema(
    [
        ("uid", pa.int64()),
        ("entry", pa.string()),
        ("named", pa.bool_()),
        ("text_digest", _DIGEST),
        ("read_digest", _DIGEST),
    ]
)
EXCLUDED_SIGNATURES = pa.schema(
    [("uid", pa.int64()), ("entry", pa.string()), ("part", pa.bool_()), ("digest", _DIGEST), ("chars", pa.uint32())]
    + [("shingles", pa.int64()), ("hashes", pa.large_list(pa.uint64())), ("bars_quotations", pa.bool_())]
)
TOKENIZER_SAMPLE = pa.schema([("uid", pa.int64()), ("group_key", pa.int64()), ("text_key", pa.int64())])
CONTAMINATION = pa.schema(
    [("uid", pa.int64()), ("benchmark", pa.string()), ("item", pa.int64()), ("coverage", pa.float64())]
    + [("action", pa.string()), ("item_file", pa.string()), ("item_row", pa.int64())]
)
TEXT_CHECKSUMS = pa.schema([("uid", pa.int64()), ("checksum", pa.uint32())])
PHASES = pa.schema([("uid", pa.int64()), ("phase", pa.string()), ("copies", pa.int32())])

SCHEMAS = {
    release.PHASES: PHASES,
    release.DOCUMENTS: DOCUMENTS,
    release.CARRIED: DOCUMENTS,
    release.CONTAMINATION: CONTAMINATION,
    release.REMOVED: REMOVED,
    release.FAMILIES: FAMILIES,
    release.LINKS: LINKS,
    release.HELDOUTS: HELDOUTS,
    release.UNCUT_HELDOUTS: UNCUT_HELDOUTS,
    release.TOKENIZER_SAMPLE: TOKENIZER_SAMPLE,
    release.EXCLUDED: EXCLUDED,
    release.EXCLUDED_SIGNATURES: EXCLUDED_SIGNATURES,
    release.TEXT_CHECKSUMS: TEXT_CHECKSUMS,
}
_MASK_FACTS = [("loss_tokens", pa.int32()), ("loss_checksum", pa.uint32())]
LOSS_SPANS = pa.field("loss_spans", pa.large_list(pa.int64()))
# The columns that a release with loss masks has besides.
_MASK_COLUMNS = {release.DOCUMENTS: _MASK_FACTS, release.CARRIED: _MASK_FACTS, release.HELDOUTS: [LOSS_SPANS]}
_REPETITIVE = ["source", "file", "split", "reason", "kind", "detail", "phase"]


def strata_schema(phases: Iterable[str]) -> pa.Schema:
    """Return the schema of the table of documents that these phases could draw."""
    own = [("uid", pa.int64()), ("source", pa.int16()), ("length", pa.int32()), ("cut", pa.int32())]
    by_phase = [(f"{name}.{phase}", pa.int16()) for phase in phases for name in ("stratum", "copies")]
    return pa.schema([*own, ("repeat", pa.int16()), *by_phase])


def schema_of(name: str, masked: bool) -> pa.Schema:
    """Return the columns of the table `name` in a release that has loss masks, or in one that has none."""
    return pa.schema([*SCHEMAS[name], *_MASK_COLUMNS.get(name, ())]) if masked else SCHEMAS[name]


def write_table(
    folder: Path,
    name: str,
    parts: Iterable[dict[str, object] | pa.Table],
    group_rows: int = 2**17,
    schema: pa.Schema | None = None,
) -> None:
    """Write `parts` as the release's Parquet table `name`.

    Row groups have `group_rows` rows however the parts are cut, so the bytes do not depend on batch sizes.
    """
    schema = schema or SCHEMAS[name]
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(folder / name, schema, compression="zstd", use_dictionary=_REPETITIVE) as writer:
        held: list[pa.Table] = []
        rows = 0
        for part in parts:
            held.append(part if isinstance(part, pa.Table) else pa.table(part, schema))
            rows += len(held[-1])
            while rows >= group_rows:
                table = pa.concat_tables(held)
                writer.write_table(table[:group_rows].combine_chunks())
                held, rows = [table[group_rows:]], rows - group_rows
        if rows:
            writer.write_table(pa.concat_tables(held).combine_chunks())


def read_batches(file: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Yield a Parquet file's row groups one at a time."""
    with pq.ParquetFile(file, pre_buffer=False) as table:
        for group in range(table.num_row_groups):
            yield table.read_row_group(group, columns, use_threads=False).combine_chunks()


def read_column(files: list[Path], name: str) -> np.ndarray:
    """Read a column that has no nulls from several tables into one array. A digest becomes two uint64."""
    field = pq.read_schema(files[0]).field(name)
    count = sum(pq.read_metadata(file).num_rows for file in files)
    if field.type == _DIGEST:
        values = np.empty((count, 2), np.uint64)
    else:  # before pyarrow 26, `to_pandas_dtype` needs pandas
        values = np.empty(count, pa.array([], field.type).to_numpy(zero_copy_only=False).dtype)
    filled = 0
    for file in files:
        for batch in read_batches(file, [name]):
            values[filled : filled + len(batch)] = to_numpy(batch[name])
            filled += len(batch)
    return values


def to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """Convert an Arrow column to a NumPy array. A digest becomes a row of two uint64."""
    array = column.combine_chunks()
    if array.type == _DIGEST:
        return np.frombuffer(array.buffers()[1], np.uint64, 2 * len(array), 16 * array.offset).reshape(-1, 2)
    return array.to_numpy(zero_copy_only=False)


def digest_array(digests: np.ndarray) -> pa.Array:
    """Convert rows of two uint64 to an Arrow array of 16-byte digests."""
    return pa.Array.from_buffers(_DIGEST, len(digests), [None, pa.py_buffer(np.ascontiguousarray(digests).ravel())])


def kept_tables(folder: Path) -> list[Path]:
    """List the tables of a release's kept documents: the main one, and the carried heldouts' if there is one."""
    documents, carried = folder / release.DOCUMENTS, folder / release.CARRIED
    return [documents, carried] if carried.exists() else [documents]
