"""Parquet shards with the one column `input_ids`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

if TYPE_CHECKING:
    from corpus_assets.kernels.ragged import Ragged

COLUMN = "input_ids"


def schema(dtype: str) -> pa.Schema:
    return pa.schema([(COLUMN, pa.list_(pa.type_for_alias(dtype)))])


def write_shard(file: Path, row_groups: Iterable["Ragged"], dtype: str) -> None:
    layout = schema(dtype)
    options = {"use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(file, layout, compression="zstd", compression_level=1, **options) as writer:
        for rows in row_groups:
            column = pa.ListArray.from_arrays(rows.offsets.astype("int32"), rows.values.astype(dtype, copy=False))
            writer.write_table(pa.table([column], layout), row_group_size=len(rows))


def read_shard(file: Path, dtype: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row group's tokens and row lengths. Raises ValueError if the schema is another, or anything is null."""
    with pq.ParquetFile(file, pre_buffer=False) as shard:
        if not shard.schema_arrow.equals(schema(dtype)):
            raise ValueError(f"its columns are not just {COLUMN}: list<{dtype}>")
        for group in range(shard.num_row_groups):
            column = shard.read_row_group(group, use_threads=False)[COLUMN].combine_chunks()
            if column.null_count or column.flatten().null_count:
                raise ValueError("it holds nulls")
            yield column.flatten().to_numpy(), column.value_lengths().to_numpy()


def read_tokens(file: Path, start: int, stop: int) -> np.ndarray:
    """Tokens by their position in the shard, reading only the row groups that hold them."""
    with pq.ParquetFile(file) as shard:
        edges = np.cumsum([0] + [shard.metadata.row_group(n).column(0).num_values for n in range(shard.num_row_groups)])
        groups = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
        tokens = shard.read_row_groups(groups)[COLUMN].combine_chunks().flatten().to_numpy()
    return tokens[start - edges[groups[0]] : stop - edges[groups[0]]]
