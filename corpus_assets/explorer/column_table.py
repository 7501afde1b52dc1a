"""Joins the kept documents' columns to their lengths, as values that can be counted and compared."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

from corpus_assets.explorer.view import NotFound, ReleaseView, collect
from corpus_assets.recipe.where.conditions import parse_where
from corpus_assets.release import layout as release

BYTES, LENGTH = "(bytes of text)", "(length)"  # every document has these
_SAMPLED_VALUES = 1000


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    kind: Literal["number", "date", "name"]
    sql: str | None  # how `where` spells it, if it can
    rows: pl.LazyFrame  # uid, source, tokens and value; a date is a number of days
    quoted: bool = True  # whether `where` has its values in quotes


def column_names(view: ReleaseView) -> list[str]:
    stored = view.scan(release.COLUMNS).collect_schema().names()[1:] if view.has(release.COLUMNS) else []
    return [*stored, BYTES, LENGTH]


def open_column(view: ReleaseView, name: str) -> ColumnSummary:
    """Prepare a lazy scan of one column of the kept documents, typed as numbers, dates or names."""
    if name not in (names := column_names(view)):
        raise NotFound(f"there is no column {name!r}; a source's `keep` and the steps add columns")
    kept = view.kept()
    if name in (BYTES, LENGTH):
        rows = kept.select("uid", "source", "tokens", value="bytes" if name == BYTES else "length")
        return ColumnSummary(name, "number", "octet_length(text)" if name == BYTES else None, rows)
    values = view.scan(release.COLUMNS).select("uid", value=pl.nth(1 + names.index(name)))
    kept = kept.select("uid", "source", "tokens")
    if (sources := view.remembered(_sources_in_step)) is None:
        rows = kept.join(values, "uid", "left")
    else:
        kept = kept.filter(pl.col("source").is_in(sources)) if sources else kept
        rows = pl.concat([kept, values.select("value")], how="horizontal")
    sample = collect(values.select("value").drop_nulls().head(_SAMPLED_VALUES))["value"]
    value, sql = pl.col("value"), _identifier(name)
    if sample.dtype.is_float():
        return ColumnSummary(name, "number", sql, rows.with_columns(value.fill_nan(None)))
    if sample.dtype.is_numeric():
        return ColumnSummary(name, "number", sql, rows.with_columns(value.cast(pl.Float64)))
    if sample.dtype in (pl.Date, pl.Datetime):
        return ColumnSummary(
            name, "date", f"CAST({sql} AS DATE)", rows.with_columns(value.cast(pl.Date).cast(pl.Int32))
        )
    if sample.dtype == pl.Boolean:
        return ColumnSummary(name, "name", sql, rows.with_columns(value.cast(pl.String)), quoted=False)
    if sample.dtype != pl.String:
        return ColumnSummary(
            name, "name", f"({sql} IS NOT NULL)", rows.with_columns(value.is_not_null().cast(pl.String)), False
        )
    # CSV files and JSON hold numbers and dates as text.
    number = value.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)
    date = value.str.head(10).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
    filled = sample.filter(sample != "").to_frame()
    if len(filled) and not filled.select(number).null_count().item():
        return ColumnSummary(name, "number", sql, rows.with_columns(number))
    if len(filled) and not filled.select(date).null_count().item():
        return ColumnSummary(name, "date", sql, rows.with_columns(date))
    return ColumnSummary(name, "name", sql, rows)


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
