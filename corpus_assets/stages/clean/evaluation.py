"""Evaluates one condition of a `where` on a table, so that a row's verdict does not depend on the other rows."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import digests, scramble
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.where.conditions import Condition, Formula
from corpus_assets.steps.protocol import ROW

if TYPE_CHECKING:
    import polars as pl

SHOWN_CHARS = 200
_BUILT_BYTES = 64_000_000  # of text that a condition may build at a time
_LONG_INTEGER = r"^[+-]?[0-9]{16,38}$"  # too long for a float to be sure to hold, and short enough for 128 bits
_HASH_SALT = 0x7768657265  # keeps a sample independent of everything else that is drawn from a text's digest


def evaluate(condition: Condition, batch: pa.Table, key: str) -> pa.Array:
    """Return whether the condition at the recipe's `key` is true of each row. A null or NaN result is false."""
    import polars as pl

    parts = _results(condition, batch, key)
    for part in parts:
        if (kind := part.schema["_value"]) not in (pl.Boolean, pl.Null):
            shown = condition.written[:SHOWN_CHARS]
            raise CorpusError(f"{key}: {shown} gives {kind}, not true or false; compare it with a value")
    return _in_order(parts, pl.Boolean()).fill_null(False).rechunk().to_arrow()


def calculate(expression: Condition, batch: pa.Table, key: str) -> np.ndarray:
    """Return the number that the expression at the recipe's `key` gives for each row, with NaN for null."""
    import polars as pl

    parts = _results(expression, batch, key)
    for part in parts:
        if not (kind := part.schema["_value"]).is_numeric() and kind != pl.Null:
            shown = expression.written[:SHOWN_CHARS]
            raise CorpusError(f"{key}: {shown} gives {kind}, not a number; use CASE or CAST to make it one")
    return _in_order(parts, pl.Float64()).to_numpy()


def _results(condition: Condition, batch: pa.Table, key: str) -> list["pl.DataFrame"]:
    """Evaluate it as `_values` does, on so few rows at a time that the text that it builds fits in memory."""
    import polars as pl

    frame, parts = pl.DataFrame(batch), []
    built_bytes = condition.longest.factor * batch.nbytes + condition.longest.added * len(batch)
    for rows in frame.iter_slices(max(len(batch) * _BUILT_BYTES // max(built_bytes, _BUILT_BYTES), 1)):
        try:
            parts += _values(condition.formula, rows)
        except (pl.exceptions.PolarsError, _Unhashable) as error:
            cause = str(error).partition("\n")[0][:SHOWN_CHARS]
            kinds = ", ".join(f"{name} is {frame.schema[name]}" for name in condition.names)
            raise CorpusError(
                f"{key}: {condition.written[:SHOWN_CHARS]} cannot be evaluated ({cause}); "
                f"{kinds or 'it names no column'}. Correct it"
            ) from None
    return parts


def _in_order(parts: list["pl.DataFrame"], kind: "pl.DataType") -> "pl.Series":
    import polars as pl

    return pl.concat(part.cast({"_value": kind}) for part in parts).sort(ROW)["_value"]


def _values(formula: Formula, frame: "pl.DataFrame") -> list["pl.DataFrame"]:
    """Return tables of ROW and the formula's `_value`, which together have each of the frame's rows once."""
    import polars as pl

    def run(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sql(f'SELECT "{ROW}", ({formula.sql}) AS _value FROM self')

    for call in formula.hashes:
        hashed = [part.with_columns(_hashes(part["_value"], call.seed)) for part in _values(call.value, frame)]
        frame = frame.with_columns(pl.concat(hashed).sort(ROW)["_value"].alias(call.column))
    integer = pl.Int128() if formula.calculates else pl.Int64()
    frame = frame.cast({name: _widened(kind, integer) for name, kind in frame.schema.items() if name != ROW})
    parts = []
    for rows in _with_numbers(frame, [name for name in formula.numeric if frame.schema[name] == pl.String]):
        rows = rows.fill_nan(None)
        try:
            parts.append(run(rows))
        except pl.exceptions.PolarsError:  # a column that is all null here has no type, and may be text elsewhere
            parts.append(run(rows.cast({pl.Null: pl.String})))
    return parts


def _widened(kind: Any, integer: "pl.DataType") -> Any:
    """Return the type with its integers made wide and signed, since polars lets arithmetic wrap around."""
    import polars as pl

    if isinstance(kind, pl.List):
        return pl.List(_widened(kind.inner, pl.Int64()))
    if isinstance(kind, pl.Array):
        return pl.Array(_widened(kind.inner, pl.Int64()), kind.size)
    if kind.is_integer():
        return pl.Int128() if kind == pl.UInt64 else integer
    return kind


def _with_numbers(frame: "pl.DataFrame", names: list[str]) -> list["pl.DataFrame"]:
    """Parse these columns of text as numbers, which is how CSV files and careless JSON hold them.

    A long integer is parsed exactly, and any other number as a float. A column has one type, so the rows are divided
    by which of their values are long integers.
    """
    import polars as pl

    if not names:
        return [frame]
    frame = frame.with_columns(pl.col(name).str.strip_chars().replace("", None) for name in names)
    is_long = [pl.col(name).str.contains(_LONG_INTEGER).fill_null(False) for name in names]
    return [
        rows.cast({name: pl.Int128 if long else pl.Float64 for name, long in zip(names, longs, strict=True)})
        for longs, rows in frame.group_by(is_long, maintain_order=True)
    ]


class _Unhashable(Exception):
    """`hash` was given a list or a struct."""


def _hashes(values: "pl.Series", seed: int) -> "pl.Series":
    """Map each value to a fraction in [0, 1), and null to null. Recipes rely on these numbers: they must not change.

    A value is hashed as its text, so that an id gives the same number in CSV as in Parquet.
    """
    import polars as pl

    if values.dtype.is_nested():
        raise _Unhashable("hash takes a single value, and not a list or a struct")
    if values.dtype == pl.String or values.dtype.is_integer():
        texts = values.cast(pl.String)
    else:
        texts = pl.Series(list(map(spelling, values.to_list())), dtype=pl.String)
    digest = digests(Ragged.from_strings(texts.fill_null("").rechunk().to_arrow()))[:, 0]
    bits = scramble(digest, scramble(np.array([seed], np.uint64), _HASH_SALT))
    fractions = (bits >> np.uint64(11)) / 2.0**53
    return pl.Series(values.name, np.where(texts.is_null().to_numpy(), np.nan, fractions), nan_to_null=True)


def spelling(value: Any) -> str | None:
    """Spell a value without polars, whose formats may change. A whole float is spelled as an integer."""
    if value is None or value != value:
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.hex()
    return json.dumps(value) if isinstance(value, bool) else str(value)
