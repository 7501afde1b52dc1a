"""Converts the values of documents' columns for JSON and for the terminal."""

import json
import math
from typing import Any

import pyarrow as pa

from corpus_assets.release.layout import Json

_LONGEST_SHOWN = 200


def plain_rows(table: pa.Table) -> list[Json]:
    """Convert a table to rows that JSON can hold: dates, times and decimals as text, bytes as hex, NaN as null."""
    columns = {name: list(map(_value, table[name])) for name in table.column_names}
    return [{name: values[row] for name, values in columns.items()} for row in range(len(table))]


def _value(scalar: pa.Scalar) -> Any:
    try:
        return _plain(scalar.as_py())
    except (OverflowError, ValueError, KeyError):  # such as a time that Python cannot hold, or an unknown time zone
        return str(scalar.value) if pa.types.is_temporal(scalar.type) else f"(a {scalar.type} that cannot be shown)"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, str | int | float | None) else str(value)


def column_lines(columns: Json) -> list[str]:
    """Format each column that is not null as `name = value`, truncating long values."""

    def shown(value: Any) -> str:
        text = f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]} ..."

    return [f"{name} = {shown(value)}" for name, value in columns.items() if value is not None]
