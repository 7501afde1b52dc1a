"""The output format `parquet` holds shards with the column `input_ids`, plus `document_lengths` under best fit."""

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

_COLUMN, _LENGTHS = "input_ids", "document_lengths"

_CARD = """\
{% set train = output.pack and output.pack.splits.train %}
{% if train and train.best_fit %}
{% set fit = train.best_fit %}
Documents are packed by best fit into rows of {{ output.pack.length }} tokens; train rows are in the order \
{{ output.pack.order }}, and max_rows cut {{ train.rows_cut }} of them.
`document_lengths` has the lengths of a row's documents. The rest of its `input_ids` is padding, with the end token.
{{ "%.2f" | format(100 * fit.documents_cut / fit.documents) }}% of the train documents are cut, where plain packing \
would cut {{ "%.2f" | format(100 * fit.documents_cut_by_plain_packing / fit.documents) }}%. \
{{ fit.padding_tokens }} train tokens are padding.
{% elif train %}
One column, `input_ids`.
Documents are joined and cut into rows of {{ output.pack.length }} tokens; train rows are in the order \
{{ output.pack.order }}.
The last {{ train.remainder_tokens }} train tokens did not fill a row, and max_rows cut {{ train.rows_cut }} rows \
after ordering.
{% else %}
One column, `input_ids`.
Each row is one document.
{% endif %}

```python
from datasets import load_dataset

dataset = load_dataset("path/to/this/folder"{% if config != "default" %}, "{{ config | safe }}"{% endif %})
```
"""


class ParquetOutput(TokenOutput):
    """Writes shards of `rows_per_shard` rows. A row is a document or, with `pack`, a fixed number of tokens."""

    version = 1
    card = _CARD
    row_heading = "Rows"
    dtypes = ("uint32", "uint16", "int32")
    marks_rows = True
    source_format = "parquet"
    source_rank = 2

    shuffle: bool | None = None
    """Whether train is shuffled; by default it is."""
    rows_per_shard: Count = 250_000
    """The most rows in a file."""
    pack: Pack | None = None
    """Packs the documents into rows of a fixed length."""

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
        schema, first = self._schema(content.dtype), part.first
        options = {"compression": "zstd", "compression_level": 1, "use_dictionary": False, "write_statistics": False}
        with replacing(file) as temporary, pq.ParquetWriter(temporary, schema, **options) as writer:
            for rows in content.rows(part):
                values = rows.values.astype(content.dtype, copy=False)
                columns = [pa.ListArray.from_arrays(rows.offsets.astype("int32"), values)]
                if _LENGTHS in schema.names:
                    lengths, first = content.document_lengths(first, first + len(rows)), first + len(rows)
                    columns.append(pa.ListArray.from_arrays(lengths.offsets.astype("int32"), lengths.values))
                writer.write_table(pa.table(columns, schema), row_group_size=len(rows))
        return []

    def read_part(self, file: Path, dtype: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each row group's tokens and row lengths. Raise ValueError for a wrong schema or a null."""
        with pq.ParquetFile(file, pre_buffer=False) as shard:
            if not shard.schema_arrow.equals(schema := self._schema(dtype)):
                raise ValueError(f"its columns are not just {' and '.join(schema.names)}, with ids of {dtype}")
            for group in range(shard.num_row_groups):
                column = shard.read_row_group(group, [_COLUMN], use_threads=False)[_COLUMN].combine_chunks()
                if column.null_count or column.flatten().null_count:
                    raise ValueError("it holds nulls")
                yield column.flatten().to_numpy(), column.value_lengths().to_numpy()

    def read_tokens(self, file: Path, dtype: str, start: int, stop: int) -> np.ndarray:
        """Read a range of a shard's tokens, from only the row groups that hold it."""
        with pq.ParquetFile(file) as shard:
            sizes = [shard.metadata.row_group(n).column(0).num_values for n in range(shard.num_row_groups)]
            edges = np.cumsum([0, *sizes])
            groups = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
            tokens = shard.read_row_groups(groups)[_COLUMN].combine_chunks().flatten().to_numpy()
        return tokens[start - edges[groups[0]] : stop - edges[groups[0]]]

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        """Check the `document_lengths` of best-fit rows against the layout. `read_part` checks the schema."""
        if entry.pack and layout.fragments and layout.rows is not None:
            first = part.offset // entry.pack.length
            numbers, counts = layout.fragments.in_rows(layout.rows[first : first + part.rows], entry.pack.length)
            with pq.ParquetFile(folder / part.file) as shard:
                column = shard.read([_LENGTHS], use_threads=False)[0].combine_chunks()
            agrees = np.array_equal(column.value_lengths(), counts)
            agrees &= np.array_equal(column.flatten(), layout.fragments.length[numbers])
            findings.expect(agrees, "structure", part.file, f"its {_LENGTHS} are not those of its documents")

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
            if fit := entry.pack and entry.pack.splits[split].best_fit:
                size += 4 * (2 * rows + fit.documents)  # about
            files.append({"split": split, "path": f"{entry.path}/{split}-*.parquet"})
            splits.append({"name": split, "num_bytes": size, "num_examples": rows})
        return files, {
            "features": [
                {"name": field.name, "list": str(field.type.value_type)} for field in self._schema(entry.dtype)
            ],
            "splits": splits,
            "download_size": sum((folder / part.file).stat().st_size for part in entry.parts),
            "dataset_size": sum(split["num_bytes"] for split in splits),
        }

    def _schema(self, dtype: str) -> pa.Schema:
        lengths = [(_LENGTHS, pa.list_(pa.int32()))] if self.pack and self.pack.best_fit else []
        return pa.schema([(_COLUMN, pa.list_(pa.type_for_alias(dtype))), *lengths])
