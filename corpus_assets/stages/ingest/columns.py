"""Converts the fields that are kept with documents to Arrow columns, and reconciles their types.

JSON inputs and users' steps decide a column's type batch by batch, so the types of batches may differ.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa


def as_column(values: Any) -> pa.Array:
    """Convert a reader's values for one field to an Arrow array. Values that share no type become text."""
    if isinstance(values, pa.DictionaryArray):
        return values.dictionary_decode()
    try:
        column = pa.array(values, from_pandas=True) if isinstance(values, list) else values
    except (pa.ArrowException, OverflowError, UnicodeError):
        return _as_text(values)
    if column.type in (pa.large_string(), pa.string_view()):
        return column.cast(pa.string())
    return column if _storable(column.type) else _as_text(column.to_pylist())


def _storable(kind: pa.DataType) -> bool:
    """Tell whether Parquet can store this type. It cannot store an empty struct, which `{}` is read as."""
    inner = [kind.field(number).type for number in range(kind.num_fields)]
    return all(map(_storable, inner)) and (bool(inner) or not pa.types.is_struct(kind))


def _as_text(values: list[Any]) -> pa.Array:
    """Convert values to a string array, serializing those that are not strings as JSON."""

    def text(value: Any) -> bytes:
        spelled = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
        return spelled.encode(errors="replace")

    return pa.array([None if value is None else text(value) for value in values], pa.string())


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Merge schemas, giving each column the widest of its types, or the string type if they are incompatible."""
    kinds: dict[str, set[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            kinds.setdefault(field.name, set()).add(field.type)

    def widest(name: str) -> pa.DataType:
        try:
            versions = [pa.schema([(name, kind)]) for kind in sorted(kinds[name], key=str)]
            return pa.unify_schemas(versions, promote_options="permissive").field(name).type
        except pa.ArrowException:
            return pa.string()

    return pa.schema([(name, widest(name)) for name in kinds])


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Cast `table` to a schema from `common_schema`, filling the columns that it lacks with nulls."""

    def column(field: pa.Field) -> Any:
        if field.name not in table.column_names:
            return pa.nulls(len(table), field.type)
        values = table[field.name]
        if field.type == pa.string() and values.type not in (pa.string(), pa.null()):
            return _as_text(values.to_pylist())
        return values.cast(field.type, safe=False)

    return pa.table(list(map(column, schema)), schema)


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate tables whose columns and types may differ, under their `common_schema`."""
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables(conformed(table, schema) for table in tables).combine_chunks()
