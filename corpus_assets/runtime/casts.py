"""Casts the columns of documents, whose nested types may have parts that are always null.

Arrow gives such a part the wrong length when it casts a slice or a list of them, even to the type that they have.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def cast_column(values: Any, kind: pa.DataType) -> Any:
    """Cast an array or a chunked array to a type that holds its values. A struct's missing fields become null."""
    if not (values.type.num_fields and _has_null_type(values.type)):
        return values.cast(kind, safe=False)
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array([cast_column(chunk, kind) for chunk in values.chunks], kind)
    if pa.types.is_struct(values.type) and pa.types.is_struct(kind) and kind.num_fields:
        given = dict(zip(values.type.names, values.flatten(), strict=True))
        children = [cast_column(given.get(field.name, pa.nulls(len(values))), field.type) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=values.is_null())
    if _is_list(values.type) and _is_list(kind):
        ends = pc.cumulative_sum(pc.list_value_length(values).fill_null(0))
        offsets = pa.concat_arrays([pa.array([0], ends.type), ends])
        lists = pa.ListArray if pa.types.is_list(kind) else pa.LargeListArray
        return lists.from_arrays(offsets, cast_column(values.flatten(), kind.value_type), kind, mask=values.is_null())
    return values.cast(kind, safe=False)


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _has_null_type(kind: pa.DataType) -> bool:
    return kind == pa.null() or any(_has_null_type(kind.field(number).type) for number in range(kind.num_fields))
