"""The columns that travel with documents. JSON and users' steps decide a type batch by batch, so types are merged."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa


def as_column(values: Any) -> pa.Array:
    """A field as a reader gave it, with its own type. Values that share no type become text."""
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
    """Parquet cannot hold a struct with no fields, which is what `{}` is read as."""
    inner = [kind.field(number).type for number in range(kind.num_fields)]
    return all(map(_storable, inner)) and (bool(inner) or not pa.types.is_struct(kind))


def _as_text(values: list[Any]) -> pa.Array:
    def text(value: Any) -> bytes:
        spelled = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
        return spelled.encode(errors="replace")

    return pa.array([None if value is None else text(value) for value in values], pa.string())


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in the type that holds all of its values: the widest, or else text."""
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
    """`table` under a schema from `common_schema`, with nulls in the columns that it lacks."""

    def column(field: pa.Field) -> Any:
        if field.name not in table.column_names:
            return pa.nulls(len(table), field.type)
        own = table[field.name]
        if field.type == pa.string() and own.type not in (pa.string(), pa.null()):
            return _as_text(own.to_pylist())
        return own.cast(field.type, safe=False)

    return pa.table(list(map(column, schema)), schema)


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables(conformed(table, schema) for table in tables).combine_chunks()
