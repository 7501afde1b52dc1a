"""The output format `documents`: the cleaned text with its columns, as Parquet or as compressed JSON Lines."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from corpus_assets.outputs.json_rows import as_json_types, json_features, json_lines
from corpus_assets.outputs.parts import Group, Part
from corpus_assets.outputs.protocol import TextOutput
from corpus_assets.outputs.settings import Arrangement
from corpus_assets.outputs.text_rows import released_schema
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import OutputEntry
from corpus_assets.runtime.files import replacing
from corpus_assets.settings import Count

_SUFFIXES = {"parquet": ".parquet", "jsonl": ".jsonl.zst"}
_READ_BYTES = 8_000_000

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


class Documents(TextOutput):
    """Files of `rows_per_shard` documents for each split."""

    version = 1
    card = _CARD

    file_type: Literal["parquet", "jsonl"] = "parquet"
    shuffle: bool | None = None  # true unless given
    rows_per_shard: Count = 100_000

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shuffled=self.shuffle is not False)

    def manifest_keys(self) -> Json:
        return {"file_type": self.file_type, "rows_per_shard": self.rows_per_shard}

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
        sizes = [{"name": split, "num_examples": sum(part.rows for part in entry.parts_in(split))} for split in splits]
        # Parquet has its types. In JSON, `datasets` would guess them from the first rows, where a column may be null.
        features = {"features": json_features(released_schema(folder))} if self.file_type == "jsonl" else {}
        download_size = sum((folder / part.file).stat().st_size for part in entry.parts)
        return files, features | {"splits": sizes, "download_size": download_size}


def _read_parquet(file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    with pq.ParquetFile(file, pre_buffer=False) as shard:
        if not shard.schema_arrow.equals(schema):
            raise ValueError("its columns are not those of the provenance")
        for group in range(shard.num_row_groups):
            yield shard.read_row_group(group, use_threads=False)


def _read_json(file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    """Cuts the lines into blocks itself, since Arrow refuses a line that is longer than its own blocks."""
    types = as_json_types(schema.empty_table()).schema
    parsing = pyarrow.json.ParseOptions(explicit_schema=types, unexpected_field_behavior="error")

    def parsed(blocks: list[bytes]) -> pa.Table:
        lines = b"".join(blocks)
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines))
        return pyarrow.json.read_json(pa.BufferReader(lines), reading, parsing)

    held: list[bytes] = []
    with pa.input_stream(file, compression="zstd") as stream:
        while block := stream.read(_READ_BYTES):
            if end := block.rfind(b"\n") + 1:
                yield parsed([*held, block[:end]])
                held = []
            held.append(block[end:])
    if any(held):
        raise ValueError("its last line is cut short")
