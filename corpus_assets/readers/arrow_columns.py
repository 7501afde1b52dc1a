"""Picks the wanted fields, nested or not, out of Arrow batches."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.readers.protocol import Records, Request


class Projection:
    """The fields of a request that a schema has."""

    def __init__(self, schema: pa.Schema, request: Request) -> None:
        fields = [*request.fields, *(schema.names if request.all_fields else ())]
        self.paths = {field: path for field in fields if (path := _path(schema, field))}
        self.available = list(_names(schema))

    def records(self, batch: pa.RecordBatch) -> Records:
        columns = {
            field: pc.struct_field(batch[top], inner) if inner else batch[top]
            for field, (top, *inner) in self.paths.items()
        }
        return Records(len(batch), columns, self.available)


def _path(schema: pa.Schema, field: str) -> list[str] | None:
    if field in schema.names:
        return [field]
    level: Any = schema
    for name in field.split("."):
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
