"""A text output's rows have the columns uid, source, text, the documents' own columns, and cluster_size."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.release.layout import COLUMNS
from corpus_assets.runtime.casts import cast_column

_LEADING = pa.schema([("uid", pa.int64()), ("source", pa.string()), ("text", pa.string())])
_CLUSTER_SIZE = pa.field("cluster_size", pa.int32())
OWN_COLUMNS = slice(len(_LEADING), -1)  # the position of the documents' own columns in a row


def row_schema(columns: pa.Schema) -> pa.Schema:
    """Return a text output's schema for documents with these `columns`.

    A column whose name clashes with one that the output adds gets the suffix `_column`.
    """
    taken = {*_LEADING.names, _CLUSTER_SIZE.name}
    fields = []
    for field in columns:
        name = field.name
        while name in taken or (name != field.name and name in columns.names):
            name += "_column"
        fields.append(pa.field(name, _loadable(field.type)))
    # Parquet changes some types, such as seconds to milliseconds, and the provenance's columns have been through it.
    file = pa.BufferOutputStream()
    pq.write_metadata(pa.schema([*_LEADING, *fields, _CLUSTER_SIZE]), file)
    return pq.read_schema(pa.BufferReader(file.getvalue()))


def released_schema(folder: Path) -> pa.Schema:
    """Return the schema of the text outputs of the release in `folder`."""
    has_columns = (folder / COLUMNS).exists()
    return row_schema(pq.read_schema(folder / COLUMNS).remove(0) if has_columns else pa.schema([]))


def own_columns(columns: pa.Table, schema: pa.Schema) -> list[pa.ChunkedArray]:
    """Cast the documents' `columns` to the types that they have in the output's `schema`."""
    fields = list(schema)[OWN_COLUMNS]
    return [cast_column(column, field.type) for column, field in zip(columns.columns, fields, strict=True)]


def _loadable(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that `datasets` can load. A map becomes a list of its keys and values."""
    if isinstance(kind, pa.BaseExtensionType):
        return _loadable(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _loadable(kind.value_type)
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _loadable(field.type)) for field in kind])
    return pa.list_(_loadable(kind.field(0).type)) if kind.num_fields else kind
