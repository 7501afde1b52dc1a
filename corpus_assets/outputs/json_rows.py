"""Arrow tables are serialized here as JSON Lines.

Times and decimals become strings, durations become counts of their unit, and bytes become Base64.
"""

import base64
import io

import pyarrow as pa

from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.release.layout import Json

_FEATURE_NAMES = {"float": "float32", "double": "float64", "date32[day]": "date32"}


def json_lines(table: pa.Table) -> memoryview:
    """Serialize a table as JSON Lines, one line per row. NaN and the infinities become null."""
    import polars as pl  # here, so that reading a recipe does not wait for it

    lines = io.BytesIO()
    pl.DataFrame(as_json_types(table)).write_ndjson(lines)
    return lines.getbuffer()


def as_json_types(table: pa.Table) -> pa.Table:
    """Convert a table to the JSON-compatible types that `json_lines` writes. List columns must be plain `list`s."""
    return pa.table([_converted(column.combine_chunks()) for column in table.columns], table.column_names)


def _converted(values: pa.Array) -> pa.Array:
    kind, types = values.type, pa.types
    if types.is_struct(kind):
        return pa.StructArray.from_arrays(list(map(_converted, values.flatten())), kind.names, mask=values.is_null())
    if types.is_list(kind):
        offsets = offsets_from(values.value_lengths().fill_null(0).to_numpy()).astype("int32")
        return pa.ListArray.from_arrays(offsets, _converted(values.flatten()), mask=values.is_null())
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind):
        return pa.array([value and base64.b64encode(value) for value in values.to_pylist()], pa.string())
    if types.is_duration(kind):
        return values.cast(pa.int64())
    if types.is_float16(kind):
        return values.cast(pa.float32())
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return values
    if types.is_timestamp(kind) and kind.tz:
        values = values.cast(pa.timestamp(kind.unit, "UTC"))
    return values.cast(pa.string())


def json_features(schema: pa.Schema) -> list[Json]:
    """Return the `features` of a dataset card, with which `datasets` restores the JSON columns' types where it can."""
    return [{"name": field.name} | _feature(field.type) for field in schema]


def _feature(kind: pa.DataType) -> Json:
    if pa.types.is_struct(kind):
        return {"struct": json_features(pa.schema(kind))}
    if pa.types.is_list(kind):
        return {"list": _feature(kind.value_type)}
    parsed = pa.types.is_timestamp(kind) or pa.types.is_date32(kind)
    name = str(kind if parsed else _converted(pa.nulls(0, kind)).type)
    return {"dtype": _FEATURE_NAMES.get(name, name)}
