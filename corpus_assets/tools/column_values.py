"""The values of documents' columns, as JSON can hold them and as a terminal shows them."""

import json
import math
from typing import Any

import polars as pl
import pyarrow as pa

from corpus_assets.release.layout import Json

_LONGEST_SHOWN = 200


def plain_rows(table: pa.Table | pl.DataFrame) -> list[Json]:
    """Dates, times and decimals become text, bytes hexadecimal, and NaN null."""
    return [_plain(row) for row in pl.DataFrame(table).to_dicts()]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(own) for key, own in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, str | int | float | None) else str(value)


def column_lines(columns: Json) -> list[str]:
    """`name = value` for each that is not null. Long values are cut."""

    def shown(value: Any) -> str:
        text = f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]} ..."

    return [f"{name} = {shown(value)}" for name, value in columns.items() if value is not None]
