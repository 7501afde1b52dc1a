"""The output format `documents` holds the cleaned text and its columns, as Parquet or compressed JSON Lines."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.outputs.json_rows import as_json_types, json_features, json_lines
from corpus_assets.outputs.parts import Group, Part
from corpus_assets.outputs.protocol import TextOutput
from corpus_assets.outputs.settings import Arrangement
from corpus_assets.outputs.text_rows import released_schema
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import Manifest, OutputEntry
from corpus_assets.runtime.files import replacing
from corpus_assets.settings import Count

_SUFFIXES = {"parquet": ".parquet", "jsonl": ".jsonl.zst"}
_LONG_FROM_LOG2 = {"characters": 19, "tokens": 17}  # a shorter document rarely takes 1 MB as JSON
_READ_BYTES = 4_000_000

_CARD = """\
Each row is one document: `uid`, `source`, `text`, its columns, and `cluster_size`, the number of input documents that
were it or its duplicates.

```python
from datasets import load_dataset

{% if config %}
dataset = load_dataset("path/to/this/folder"{% if config != "default" %}, "{{ config | safe }}"{% endif %})
{% else %}
train = load_dataset("json", data_files="path/to/this/folder/{{ output.path | safe }}/train-*", split="train")
{% endif %}
```
"""


class DocumentsOutput(TextOutput):
    """Writes each split as files of `rows_per_shard` documents."""

    version = 1
    card = _CARD
    why_not_appendable = "a refresh changes the cluster_size and the columns of old rows"

    file_type: Literal["parquet", "jsonl"] = "parquet"
    """Writes Parquet, or JSON Lines compressed with zstd."""
    shuffle: bool | None = None
    """Whether train is shuffled; by default it is."""
    rows_per_shard: Count = 100_000
    """The most documents in a file."""

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shuffled=self.shuffle is not False)

    def manifest_keys(self) -> Json:
        return {"file_type": self.file_type, "rows_per_shard": self.rows_per_shard}

    def warnings(self, entry: OutputEntry, manifest: Manifest) -> list[str]:
        power = _LONG_FROM_LOG2[manifest.unit]
        count = sum(sum(source.documents_by_log2_length[power:]) for source in manifest.counts.sources)
        warning = (
            f"{entry.path} has {count:,} documents of {2**power:,} {manifest.unit} or more, and with pyarrow 27 "
            "`datasets` refuses a line of over 1 MB; for it, use file_type: parquet, or clean.max_chars"
        )
        return [warning] if count and self.file_type == "jsonl" else []

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        return group.in_files(self.rows_per_shard, _SUFFIXES[self.file_type], offsets.__getitem__)

    def write_rows(self, file: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        with replacing(file) as temporary:
            if self.file_type == "jsonl":
                with pa.output_stream(temporary, compression="zstd") as stream:
                    for table in tables:
                        stream.write(json_lines(table))
                return
            # Statistics would copy whole documents into the footer.
            plain = [name for name in schema.names if name not in ("uid", "text")]
            options = {"compression": "zstd", "use_dictionary": plain, "write_statistics": ["uid", *plain]}
            with pq.ParquetWriter(temporary, schema, **options) as writer:
                for table in tables:
                    writer.write_table(table, row_group_size=len(table))

    def read_rows(self, file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
        return _read_json(file, schema) if self.file_type == "jsonl" else _read_parquet(file, schema)

    def dataset_info(self, folder: Path, entry: OutputEntry) -> tuple[list[Json], Json]:
        splits = dict.fromkeys(part.split for part in entry.parts)
        files = [{"split": split, "path": f"{entry.path}/{split}-*{_SUFFIXES[self.file_type]}"} for split in splits]
        # Parquet has its types. In JSON, `datasets` would guess them from the first rows, where a column may be null.
        features = {"features": json_features(released_schema(folder))} if self.file_type == "jsonl" else {}
        download_size = sum((folder / part.file).stat().st_size for part in entry.parts)
        return files, features | {"download_size": download_size}


def _read_parquet(file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    with pq.ParquetFile(file, pre_buffer=False) as shard:
        if not shard.schema_arrow.equals(schema):
            raise ValueError("its columns are not those of the provenance")
        for group in range(shard.num_row_groups):
            yield shard.read_row_group(group, use_threads=False)


def _read_json(file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    """Read a compressed JSON Lines file as tables. Arrow's own reader refuses lines of over 1 MB in pyarrow 27."""
    types, names = as_json_types(schema.empty_table()).schema, schema.names
    with io.BufferedReader(pa.input_stream(file, compression="zstd"), _READ_BYTES) as stream:
        while rows := list(map(json.loads, stream.readlines(_READ_BYTES))):
            if any(list(row) != names for row in rows):
                raise ValueError("its columns are not those of the provenance")
            yield pa.Table.from_pylist(rows, types)
