"""The output format `parquet` holds shards with the column `input_ids`, and any boundaries, loss masks and labels."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.protocol import AppendableOutput
from corpus_assets.outputs.settings import LARGEST_ID, Arrangement, Pack
from corpus_assets.outputs.streams import Layout
from corpus_assets.outputs.trainer_columns import LABELS, POSITIONS, SEQUENCES, lengths_in_rows, trainer_columns
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import OutputEntry, PartEntry
from corpus_assets.release.tables import read_batches
from corpus_assets.release.verification import Findings
from corpus_assets.runtime.files import replacing
from corpus_assets.settings import Count, mistake_at, without_defaults

_COLUMN, _LENGTHS, _MASK = "input_ids", "document_lengths", "loss_mask"

_CARD = """\
{% set train = output.pack and output.pack.splits.train %}
{% set labels = output.model_extra.get("labels") %}
{% set alone = not (labels or output.loss_masks) %}
{% if train and train.best_fit %}
{% set fit = train.best_fit %}
Documents are packed by best fit into rows of {{ output.pack.length }} tokens; train rows are in the order \
{{ output.pack.order }}, and max_rows cut {{ train.rows_cut }} of them.
`document_lengths` has the lengths of a row's documents. The rest of its `input_ids` is padding, with the end token.
{{ "%.2f" | format(100 * fit.documents_cut / fit.documents) }}% of the train documents are cut, where plain packing \
would cut {{ "%.2f" | format(100 * fit.documents_cut_by_plain_packing / fit.documents) }}%. \
{{ fit.padding_tokens }} train tokens are padding.
{% elif train %}
{% if alone %}
One column, `input_ids`.
{% endif %}
Documents are joined and cut into rows of {{ output.pack.length }} tokens; train rows are in the order \
{{ output.pack.order }}.
The last {{ train.remainder_tokens }} train tokens did not fill a row, and max_rows cut {{ train.rows_cut }} rows \
after ordering.
{% else %}
{% if alone %}
One column, `input_ids`.
{% endif %}
Each row is one document.
{% endif %}
{% if output.loss_masks %}
`loss_mask` is 1 for each token to train on, and 0 for the others.
{% endif %}
{% if labels %}
`labels` is not shifted, and is -100 where no loss applies.
{% endif %}
{% if labels and train %}
`position_ids` and `seq_lengths` keep attention inside each document.
{% endif %}

```python
from datasets import load_dataset

dataset = load_dataset("path/to/this/folder"{% if config != "default" %}, "{{ config | safe }}"{% endif %})
```
"""


class ParquetOutput(AppendableOutput):
    """Writes shards of `rows_per_shard` rows. A row is a document or, with `pack`, a fixed number of tokens."""

    version = 1
    card = _CARD
    row_heading = "Rows"
    dtypes = ("uint32", "uint16", "int32")
    marks_rows = True
    holds_masks = True
    source_format = "parquet"
    source_rank = 2

    shuffle: bool | None = None
    """Whether train is shuffled; by default it is."""
    rows_per_shard: Count = 250_000
    """The most rows in a file."""
    pack: Pack | None = None
    """Packs the documents into rows of a fixed length."""
    labels: bool = False
    """Adds `labels` for transformers' models, with -100 where no loss applies. Packed rows also get `position_ids` and
    `seq_lengths`, which keep attention inside each document.
    """

    @model_serializer(mode="wrap")
    def _serialized(self, serialize: SerializerFunctionWrapHandler) -> Json:
        return without_defaults(self, serialize(self), "labels")

    @model_validator(mode="after")
    def _appends_whole_documents(self) -> Self:
        if self.append and self.pack:
            raise mistake_at("append", "pack mixes the documents and orders all rows anew; remove one of the two")
        return self

    @property
    def largest_id(self) -> int:
        return min(super().largest_id, LARGEST_ID["int32"]) if self.labels else super().largest_id

    @property
    def folder(self) -> str:
        return self.path or "data"

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shuffled=self.shuffle is not False, pack=self.pack, append=self.append)

    def bytes_per_token(self, plain: float, compressed: float) -> float:
        return compressed

    def repeats_heldouts(self, renamed: bool) -> bool:
        return False  # the bytes depend on the version of pyarrow

    def manifest_keys(self) -> Json:
        return {"rows_per_shard": self.rows_per_shard} | ({"labels": True} if self.labels else {})

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        pack = self.pack
        return group.in_files(
            self.rows_per_shard, ".parquet", lambda rows: rows * pack.length if pack else offsets[rows]
        )

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        schema, first = self._schema(content.dtype, content.masked), part.first
        options = {"compression": "zstd", "compression_level": 1, "use_dictionary": False, "write_statistics": False}
        with replacing(file) as temporary, pq.ParquetWriter(temporary, schema, **options) as writer:
            for rows, mask in content.rows_with_masks(part):
                columns = {_COLUMN: Ragged(rows.values.astype(content.dtype, copy=False), rows.offsets)}
                if self.pack and (self.pack.best_fit or self.labels):
                    columns[_LENGTHS], first = content.document_lengths(first, first + len(rows)), first + len(rows)
                if mask is not None:
                    columns[_MASK] = Ragged(mask, rows.offsets)
                if self.labels:
                    columns |= trainer_columns(rows, mask, columns.get(_LENGTHS))
                writer.write_table(pa.table([_lists(columns[name]) for name in schema.names], schema), len(rows))
        return []

    def mask_file(self, file: str) -> str:
        return file

    def read_mask(self, file: Path) -> Iterator[np.ndarray]:
        for group in _row_groups(file, [_COLUMN, _MASK]):
            if not np.array_equal(group[_MASK].offsets, group[_COLUMN].offsets):
                raise ValueError(f"its {_MASK} is not as long as its {_COLUMN} in every row")
            yield group[_MASK].values

    def read_part(self, file: Path, dtype: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each row group's tokens and row lengths. Raise ValueError for a wrong schema or a null."""
        with pq.ParquetFile(file, pre_buffer=False) as shard:
            if not shard.schema_arrow.equals(schema := self._schema(dtype, _MASK in shard.schema_arrow.names)):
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
            tokens = shard.read_row_groups(groups, [_COLUMN])[_COLUMN].combine_chunks().flatten().to_numpy()
        return tokens[start - edges[groups[0]] : stop - edges[groups[0]]]

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        """Check the columns that follow from the ids, the mask and the layout. `read_part` checks the schema."""
        masked = _MASK in pq.read_schema(folder / part.file).names
        findings.expect(masked == entry.loss_masks, "structure", part.file, f"the manifest is wrong about its {_MASK}")
        if self.labels:
            self._check_labels(findings, folder, part, layout, masked)
        if entry.pack and layout.fragments and layout.rows is not None:
            first = part.offset // entry.pack.length
            numbers, counts = layout.fragments.in_rows(layout.rows[first : first + part.rows], entry.pack.length)
            with pq.ParquetFile(folder / part.file) as shard:
                column = shard.read([_LENGTHS], use_threads=False)[0].combine_chunks()
            agrees = np.array_equal(column.value_lengths(), counts)
            agrees &= np.array_equal(column.flatten(), layout.fragments.length[numbers])
            findings.expect(agrees, "structure", part.file, f"its {_LENGTHS} are not those of its documents")

    def _check_labels(self, findings: Findings, folder: Path, part: PartEntry, layout: Layout, masked: bool) -> None:
        first = part.offset // self.pack.length if self.pack else 0
        for group in _row_groups(folder / part.file, None):
            rows, documents = group[_COLUMN], None
            if self.pack and layout.rows is not None:
                numbers, first = layout.rows[first : first + len(rows)], first + len(rows)
                if layout.fragments:
                    fragments, counts = layout.fragments.in_rows(numbers, self.pack.length)
                    documents = Ragged(layout.fragments.length[fragments], offsets_from(counts))
                else:
                    documents = lengths_in_rows(layout.offsets, numbers * self.pack.length, self.pack.length)
            for name, wanted in trainer_columns(rows, group[_MASK].values if masked else None, documents).items():
                agrees = _lists(wanted).equals(_lists(group[name]))
                findings.expect(agrees, "labels", part.file, f"its {name} are not those of its documents")

    def check_output(self, findings: Findings, folder: Path, entry: OutputEntry, checksums: dict[str, str]) -> None:
        for part, following in itertools.pairwise(entry.parts):
            ends_a_run = (part.split, part.generation) != (following.split, following.generation)
            full = ends_a_run or part.trimmed or part.rows == self.rows_per_shard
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
            size += tokens * (entry.loss_masks + 4 * self.labels * (2 if self.pack else 1))
            files.append({"split": split, "path": f"{entry.path}/{split}-*.parquet"})
            splits.append({"name": split, "num_bytes": size, "num_examples": rows})
        return files, {
            "features": [
                {"name": field.name, "list": str(field.type.value_type)}
                for field in self._schema(entry.dtype, entry.loss_masks)
            ],
            "splits": splits,
            "download_size": sum((folder / part.file).stat().st_size for part in entry.parts),
            "dataset_size": sum(split["num_bytes"] for split in splits),
        }

    def _schema(self, dtype: str, masked: bool) -> pa.Schema:
        types = {_COLUMN: dtype}
        if self.pack and self.pack.best_fit:
            types[_LENGTHS] = "int32"
        if masked:
            types[_MASK] = "uint8"
        if self.labels:
            types |= dict.fromkeys([LABELS, POSITIONS, SEQUENCES] if self.pack else [LABELS], "int32")
        return pa.schema([(name, pa.list_(pa.type_for_alias(type))) for name, type in types.items()])


def _lists(rows: Ragged) -> pa.Array:
    return pa.ListArray.from_arrays(rows.offsets.astype("int32"), rows.values)


def _row_groups(file: Path, names: list[str] | None) -> Iterator[dict[str, Ragged]]:
    """Yield these columns, or all, of each row group. Raise ValueError for a null."""
    for table in read_batches(file, names):
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        if any(column.null_count or column.flatten().null_count for column in columns.values()):
            raise ValueError("it holds nulls")
        yield {
            name: Ragged(column.flatten().to_numpy(), offsets_from(column.value_lengths().to_numpy()))
            for name, column in columns.items()
        }
