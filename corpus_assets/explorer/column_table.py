"""Joins the kept and filtered documents' columns to their lengths, as values that can be counted and compared."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from corpus_assets.explorer.filtered_rows import filtered_sizes, filtered_values
from corpus_assets.explorer.view import NotFound, ReleaseView, collect
from corpus_assets.recipe.where.conditions import parse_where
from corpus_assets.release import layout as release

BYTES, LENGTH = "(bytes of text)", "(length)"  # every document has these
_SAMPLED_VALUES = 1000
Kind = Literal["number", "date", "name"]


@dataclass(frozen=True)
class ColumnSummary:
    """Describes a column. Its `rows` have uid, source, tokens and value, where a date is a number of days.

    They also have `frozen`, for a heldout that a rebuild keeps, and `failed`, the term that filtered a document.
    """

    name: str
    kind: Kind
    sql: str | None  # how `where` spells it, if it can
    quoted: bool  # whether `where` has its values in quotes
    rows: pl.LazyFrame
    has_filtered: bool

    @property
    def is_whole(self) -> bool:
        return self.kind == "number" and self.rows.collect_schema()["value"].is_integer()


def column_names(view: ReleaseView) -> list[str]:
    stored = view.scan(release.COLUMNS).collect_schema().names()[1:] if view.has(release.COLUMNS) else []
    return [*stored, BYTES, LENGTH]


def open_column(view: ReleaseView, name: str) -> ColumnSummary:
    """Prepare a lazy scan of one column of the kept and the filtered documents, typed as numbers, dates or names."""
    if name not in (names := column_names(view)):
        raise NotFound(f"there is no column {name!r}; a source's `keep` and the steps add columns")
    # No build continues from a pilot, so its heldouts are not frozen.
    kept = view.kept().with_columns(frozen=(pl.col("split") != 0) & (not view.manifest.pilot))
    known = ["uid", "source", "tokens", "frozen"]
    if name in (BYTES, LENGTH):
        rows = kept.select(*known, value="bytes" if name == BYTES else "length")
        filtered = filtered_sizes(view) if name == BYTES else None
        typed = _Typed("number", "octet_length(text)" if name == BYTES else None, pl.col("value").cast(pl.Int64))
    else:
        values = view.scan(release.COLUMNS).select("uid", value=pl.nth(1 + names.index(name)))
        if (sources := view.remembered(_sources_in_step)) is None:
            rows = kept.select(known).join(values, "uid", "left", maintain_order="left")
        else:
            kept = kept.filter(pl.col("source").is_in(sources)) if sources else kept
            rows = pl.concat([kept.select(known), values.select("value")], how="horizontal")
        filtered = filtered_values(view, name)
        typed = _typed(collect(values.select("value").drop_nulls().head(_SAMPLED_VALUES))["value"], _identifier(name))
    rows = rows.with_columns(typed.value, failed=pl.lit(None, pl.Categorical))
    if filtered is not None:
        filtered = filtered.with_columns(typed.value, tokens=pl.lit(0, pl.Int64), frozen=pl.lit(False))
        rows = pl.concat([rows, filtered.select(rows.collect_schema().names())])
    return ColumnSummary(name, typed.kind, typed.sql, typed.quoted, rows, filtered is not None)


class _Typed(NamedTuple):
    kind: Kind
    sql: str | None
    value: pl.Expr
    quoted: bool = True


def _typed(sample: pl.Series, sql: str) -> _Typed:
    """Decide from some of a column's values how to read it. Integers stay integers, since a float holds 15 digits."""
    value = pl.col("value")
    if sample.dtype.is_float():
        return _Typed("number", sql, value.fill_nan(None))
    if sample.dtype.is_numeric():
        return _Typed("number", sql, value if sample.dtype.is_integer() else value.cast(pl.Float64))
    if sample.dtype in (pl.Date, pl.Datetime):
        return _Typed("date", f"CAST({sql} AS DATE)", value.cast(pl.Date).cast(pl.Int32))
    if sample.dtype == pl.Boolean:
        return _Typed("name", sql, value.cast(pl.String), quoted=False)
    if sample.dtype != pl.String:
        return _Typed("name", f"({sql} IS NOT NULL)", value.is_not_null().cast(pl.String), quoted=False)
    # CSV files and JSON hold numbers and dates as text.
    whole = value.str.strip_chars().cast(pl.Int128, strict=False)
    number = value.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)
    date = value.str.head(10).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
    filled = sample.filter(sample != "").to_frame()

    def fits(parsed: pl.Expr) -> bool:
        return bool(len(filled)) and not filled.select(parsed).null_count().item()

    if fits(whole) and filled.select((number.abs() > 2**53).any()).item():
        return _Typed("number", sql, whole)
    if fits(number):
        return _Typed("number", sql, number)
    return _Typed("date", sql, date) if fits(date) else _Typed("name", sql, value)


def _sources_in_step(view: ReleaseView) -> list[int] | None:
    """Return the sources whose kept documents line up, row for row, with the table of columns.

    The list is empty if all do, and None is returned if the tables do not line up. Aligned tables are read side by
    side, where a join would hold one of them in memory.
    """
    kept, columns = view.kept().select("uid", "source"), view.scan(release.COLUMNS).select(other="uid")
    if not view.manifest.carried and collect(columns.select(pl.len())).item() == view.manifest.counts.documents:
        return []
    firsts = collect(kept.group_by("source").agg(pl.col("uid").min()))
    listed = collect(columns.filter(pl.col("other").is_in(firsts["uid"].to_list())))["other"].to_list()
    sources = firsts.filter(pl.col("uid").is_in(listed))["source"].to_list()
    if (
        sum(view.manifest.counts.sources[code].documents for code in sources)
        != collect(columns.select(pl.len())).item()
    ):
        return None
    both = pl.concat([kept.filter(pl.col("source").is_in(sources)), columns], how="horizontal")
    return sources if sources and collect(both.select((pl.col("uid") == pl.col("other")).all())).item() else None


def _identifier(name: str) -> str:
    try:
        if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and parse_where(f"{name} > 0")[0].names == (name,):
            return name
    except ValueError:  # a word of SQL
        pass
    return '"' + name.replace('"', '""') + '"'
