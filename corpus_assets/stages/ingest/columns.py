"""Converts the fields that are kept with documents to Arrow columns, and reconciles their types.

JSON inputs and users' steps decide a column's type batch by batch, so the types of batches may differ. They merge to
the same column wherever the batches were cut: a struct's keys keep the order in which they first occur, and a value has
one spelling as text, whichever types it passed through. The exception is an integer beyond 2^53 among floats, which is
exact as text but not as a float: `concatenated` sees it and chooses text, and `common_schema` cannot.
`Sizes.column_batch_bytes` keeps even that from depending on `memory`.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.runtime.casts import cast_column

_EXACT_FLOATS = 2**53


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
    if isinstance(values, list) and _reads_boolean_as_float(values, column.type):
        return _as_text(values)
    return column


def _reads_boolean_as_float(values: list[Any], kind: pa.DataType) -> bool:
    """Tell whether Arrow took a boolean for a number in inferring `kind`, as it does after a float."""
    if not _has_floats(kind):
        return False
    if pa.types.is_struct(kind):
        return any(
            _reads_boolean_as_float([value.get(field.name) for value in values if isinstance(value, dict)], field.type)
            for field in kind
            if _has_floats(field.type)
        )
    if pa.types.is_list(kind):
        items = [item for value in values if isinstance(value, list) for item in value]
        return _reads_boolean_as_float(items, kind.value_type)
    return bool in set(map(type, values))


def _inner_types(kind: pa.DataType) -> list[pa.DataType]:
    return [kind.field(number).type for number in range(kind.num_fields)]


def _has_floats(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or any(map(_has_floats, _inner_types(kind)))


def storable(field: pa.Field) -> pa.Field:
    """Return the field, as text if Parquet cannot store it. It cannot store an empty struct, which `{}` is read as."""

    def has_empty_struct(kind: pa.DataType) -> bool:
        return kind == pa.struct([]) or any(map(has_empty_struct, _inner_types(kind)))

    return field.with_type(pa.string()) if has_empty_struct(field.type) else field


def _as_text(values: list[Any]) -> pa.Array:
    """Convert values to a string array, serializing those that are not strings as JSON."""

    def text(value: Any) -> bytes | None:
        if value is not None and not isinstance(value, str):
            value = _canonical(value)
            value = None if value is None else json.dumps(value, default=str, ensure_ascii=False)
        return None if value is None else value.encode(errors="replace")

    return pa.array(list(map(text, values)), pa.string())


def _canonical(value: Any) -> Any:
    """Remove from a value what its neighbours in a batch decide: the order of keys, null keys, and 1.0 for 1."""
    if isinstance(value, dict):
        items = ((key, _canonical(value[key])) for key in sorted(value, key=str))
        return {key: item for key, item in items if item is not None}
    if isinstance(value, list):
        return list(map(_canonical, value))
    if isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_FLOATS:
        return int(value)
    return None if isinstance(value, float) and value != value else value


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Merge schemas, giving each column the widest of its types, or the string type if they are incompatible."""
    kinds: dict[str, dict[pa.DataType, None]] = {}
    for schema in schemas:
        for field in schema:
            kinds.setdefault(field.name, {})[field.type] = None

    def widest(name: str) -> pa.DataType:
        try:
            versions = [pa.schema([(name, kind)]) for kind in kinds[name]]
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
        return cast_column(values, field.type)

    return pa.table(list(map(column, schema)), schema)


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate tables whose columns and types may differ, under their `common_schema`.

    A column that has both floats and integers that a float cannot hold becomes text, as it does within one batch.
    """
    schema = common_schema(table.schema for table in tables)
    for place, field in enumerate(schema):
        if pa.types.is_floating(field.type) and any(_has_long_integers(table, field.name) for table in tables):
            schema = schema.set(place, field.with_type(pa.string()))
    return pa.concat_tables(conformed(table, schema) for table in tables).combine_chunks()


def _has_long_integers(table: pa.Table, name: str) -> bool:
    if name not in table.column_names or not pa.types.is_integer(table[name].type):
        return False
    return any(abs(bound or 0) > _EXACT_FLOATS for bound in pc.min_max(table[name]).as_py().values())
