"""The output format `parquet`: shards with the one column `input_ids`."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.protocol import TokenOutput
from corpus_assets.outputs.settings import Arrangement, Pack
from corpus_assets.outputs.streams import Layout
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import OutputEntry, PartEntry
from corpus_assets.release.verification import Findings
from corpus_assets.runtime.files import replacing
from corpus_assets.settings import Count

_COLUMN = "input_ids"

_CARD = """\
One column, `input_ids`.
{% if output.pack %}
{% set train = output.pack.splits.train %}
Documents are joined and cut into rows of {{ output.pack.length }} tokens; train rows are in the order \
{{ output.pack.order }}.
The last {{ train.remainder_tokens }} train tokens did not fill a row, and max_rows cut {{ train.rows_cut }} rows \
after ordering.
{% else %}
Each row is one document.
{% endif %}

```python
from datasets import load_dataset

dataset = load_dataset("path/to/this/folder"{% if config != "default" %}, "{{ config | safe }}"{% endif %})
```
"""


class Parquet(TokenOutput):
    """Shards of `rows_per_shard` rows. A row is a document or, with `pack`, a fixed number of tokens."""

    version = 1
    card = _CARD
    row_heading = "Rows"
    dtypes = ("uint32", "uint16", "int32")
    marks_rows = True
    source_format = "parquet"
    source_rank = 2

    shuffle: bool | None = None  # true unless given
    rows_per_shard: Count = 250_000
    pack: Pack | None = None

    @property
    def folder(self) -> str:
        return self.path or "data"

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shuffled=self.shuffle is not False, pack=self.pack)

    def bytes_per_token(self, plain: float, compressed: float) -> float:
        return compressed

    def repeats_heldouts(self, renamed: bool) -> bool:
        return False  # the bytes depend on the version of pyarrow

    def manifest_keys(self) -> Json:
        return {"rows_per_shard": self.rows_per_shard}

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        pack = self.pack
        return group.in_files(
            self.rows_per_shard, ".parquet", lambda rows: rows * pack.length if pack else offsets[rows]
        )

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        schema = _schema(content.dtype)
        options = {"compression": "zstd", "compression_level": 1, "use_dictionary": False, "write_statistics": False}
        with replacing(file) as temporary, pq.ParquetWriter(temporary, schema, **options) as writer:
            for rows in content.rows(part):
                values = rows.values.astype(content.dtype, copy=False)
                column = pa.ListArray.from_arrays(rows.offsets.astype("int32"), values)
                writer.write_table(pa.table([column], schema), row_group_size=len(rows))
        return []

    def read_part(self, file: Path, dtype: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A chunk is a row group. Raises ValueError if the schema is another, or anything is null."""
        with pq.ParquetFile(file, pre_buffer=False) as shard:
            if not shard.schema_arrow.equals(_schema(dtype)):
                raise ValueError(f"its columns are not just {_COLUMN}: list<{dtype}>")
            for group in range(shard.num_row_groups):
                column = shard.read_row_group(group, use_threads=False)[_COLUMN].combine_chunks()
                if column.null_count or column.flatten().null_count:
                    raise ValueError("it holds nulls")
                yield column.flatten().to_numpy(), column.value_lengths().to_numpy()

    def read_tokens(self, file: Path, dtype: str, start: int, stop: int) -> np.ndarray:
        """Reads only the row groups that hold the range."""
        with pq.ParquetFile(file) as shard:
            sizes = [shard.metadata.row_group(n).column(0).num_values for n in range(shard.num_row_groups)]
            edges = np.cumsum([0, *sizes])
            groups = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
            tokens = shard.read_row_groups(groups)[_COLUMN].combine_chunks().flatten().to_numpy()
        return tokens[start - edges[groups[0]] : stop - edges[groups[0]]]

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        """Nothing beyond `read_part`, which checks the schema."""

    def check_output(self, findings: Findings, folder: Path, entry: OutputEntry, checksums: dict[str, str]) -> None:
        for part, following in itertools.pairwise(entry.parts):
            full = part.split != following.split or part.rows == self.rows_per_shard
            findings.expect(full, "shards", part.file, f"it does not have {self.rows_per_shard:,} rows")

    def dataset_info(self, folder: Path, entry: OutputEntry) -> tuple[list[Json], Json]:
        files: list[Json] = []
        splits: list[Json] = []
        for split in dict.fromkeys(part.split for part in entry.parts):
            parts = entry.parts_in(split)
            rows, tokens = sum(part.rows for part in parts), sum(part.tokens for part in parts)
            size = tokens * np.dtype(entry.dtype).itemsize + 4 * rows
            files.append({"split": split, "path": f"{entry.path}/{split}-*.parquet"})
            splits.append({"name": split, "num_bytes": size, "num_examples": rows})
        return files, {
            "features": [{"name": _COLUMN, "list": entry.dtype}],
            "splits": splits,
            "download_size": sum((folder / part.file).stat().st_size for part in entry.parts),
            "dataset_size": sum(split["num_bytes"] for split in splits),
        }


def _schema(dtype: str) -> pa.Schema:
    return pa.schema([(_COLUMN, pa.list_(pa.type_for_alias(dtype)))])
