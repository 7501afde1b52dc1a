"""Picks the wanted fields, nested or not, out of Arrow batches."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.readers.arrow_values import python_values
from corpus_assets.readers.protocol import Records, Request


class FieldProjection:
    """Maps a request's fields to their paths in an Arrow schema, leaving out those that the schema lacks."""

    def __init__(self, schema: pa.Schema, request: Request) -> None:
        fields = [*request.fields, *(schema.names if request.all_fields else ())]
        self.paths = {field: path for field in fields if (path := _path(schema, field))}
        self.available = list(_names(schema))
        self._schema, self._payload = schema, request.fields[0]

    def stored_paths(self) -> list[str]:
        """Return the dotted column paths to read, in schema order. A path stops at the first list that it meets."""
        stored: dict[str, None] = {}
        for top, *inner in sorted(self.paths.values(), key=lambda path: self._schema.names.index(path[0])):
            path, level = top, self._schema.field(top).type
            while inner and pa.types.is_struct(level):
                path, level = f"{path}.{inner[0]}", level.field(inner.pop(0)).type
            stored[path] = None
        return list(stored)

    def records(self, batch: pa.RecordBatch) -> Records:
        """Extract the requested fields from an Arrow batch."""
        columns = {}
        for field, (top, *inner) in self.paths.items():
            stored = _stored_depth(batch[top].type, inner)
            column = _within(batch[top], inner[:stored])
            if stored == len(inner):
                columns[field] = column
                continue
            values = [_within_json(value, inner[stored:]) for value in python_values(column)]
            if any(value is not None for value in values) or field == self._payload:
                columns[field] = values
        return Records(len(batch), columns, self.available)


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType)


def _within(column: pa.Array, path: list[str]) -> pa.Array:
    """Extract a nested field from a column. A path through a list gives a list of the elements' values."""
    if not path:
        return column
    if not _is_list(column.type):
        return _within(pc.struct_field(column, path[0]), path[1:])
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    return pa.LargeListArray.from_arrays(offsets_from(lengths), _within(column.flatten(), path))


def _stored_depth(kind: Any, path: list[str]) -> int:
    """Count the leading names of a path that Arrow's own types resolve. The remaining names are keys inside JSON."""
    for depth, name in enumerate(path):
        kind = kind.value_type if _is_list(kind) else kind
        if isinstance(kind, pa.JsonType):
            return depth
        kind = kind.field(name).type
    return len(path)


def _within_json(value: Any, path: list[str]) -> Any:
    if not path:
        return value
    if isinstance(value, list):
        return [found for item in value if (found := _within_json(item, path)) is not None] or None
    return _within_json(value.get(path[0]), path[1:]) if isinstance(value, dict) else None


def _path(schema: pa.Schema, field: str) -> list[str] | None:
    if field in schema.names:
        return [field]
    level: Any = schema
    for name in field.split("."):
        level = level.value_type if _is_list(level) else level
        if isinstance(level, pa.JsonType):  # only its values tell which keys it has
            break
        if not isinstance(level, pa.Schema | pa.StructType) or level.get_field_index(name) < 0:
            return None
        level = level.field(name).type
    return field.split(".")


def _names(level: Any) -> Iterator[str]:
    for field in level:
        if pa.types.is_struct(field.type):
            yield from (f"{field.name}.{inner}" for inner in _names(field.type))
        else:
            yield field.name
        if _is_list(field.type) and pa.types.is_struct(field.type.value_type):
            yield from (f"{field.name}.{inner.name}" for inner in field.type.value_type)
