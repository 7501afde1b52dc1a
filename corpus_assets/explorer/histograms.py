"""Counts a column's documents and tokens by bin or by value."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from corpus_assets.explorer.column_table import open_column
from corpus_assets.explorer.view import ReleaseView, collect

_MOST_BINS, _BINS_PER_DECADE = 100, 10
_MOST_NAMES = 30
_SAMPLED_NAMES = 200_000  # the commonest values are picked among so many, which bounds the memory that counting takes
_VALUE = pl.col("value")
_FILTERED = pl.col("failed").is_not_null()
_SIZE = [(~_FILTERED).sum().alias("documents"), pl.col("tokens").sum(), _FILTERED.sum().alias("filtered")]


class Volume(NamedTuple):
    documents: int = 0  # those that are kept
    tokens: int = 0
    filtered: int = 0  # documents, whose tokens were never counted


@dataclass(frozen=True)
class Histogram:
    sources: list[int]  # those in which some document has a value
    edges: list[float]  # of the bins, for numbers and dates
    names: list[str]  # the commonest values, for others
    sizes: list[Volume]  # one for each bin or name
    others: int = 0  # the documents that have a rarer name


def rows_in(view: ReleaseView, name: str, sources: list[int] | None) -> pl.LazyFrame:
    """Return a column's lazy rows for these sources, or for all if `sources` is None."""
    rows = view.remembered(open_column, name).rows
    everywhere = sources is None or len(sources) == len(view.manifest.counts.sources)
    return rows if everywhere else rows.filter(pl.col("source").is_in(sources or []))


def histogram(view: ReleaseView, name: str, source: int | None) -> Histogram:
    """Count the kept and filtered documents in each bin, or for each common value, of a column."""
    rows = rows_in(view, name, None if source is None else [source]).drop_nulls("value")
    if view.remembered(open_column, name).kind == "name":
        return _by_name(
            rows, view.manifest.counts.documents if source is None else view.manifest.counts.sources[source].documents
        )
    single = rows.collect_schema()["value"] == pl.Float32  # whose 0.7 is a little less than the edge 0.7
    rows = rows.with_columns(_VALUE.cast(pl.Float64).round_sig_figs(7) if single else _VALUE.cast(pl.Float64))
    positive = pl.when(_VALUE > 0).then(_VALUE)
    extremes = {"low": _VALUE.min(), "high": _VALUE.max(), "mean": _VALUE.mean(), "least": positive.min()}
    summary = collect(rows.filter(_VALUE.is_finite()).select(**extremes, whole=(_VALUE.floor() == _VALUE).all()))
    if summary["low"][0] is None:
        return Histogram([], [], [], [])
    edges, number = _bins(**summary.row(0, named=True))
    counted = collect(rows.group_by("source", bin=number.clip(0, len(edges) - 2).cast(pl.Int16)).agg(_SIZE))
    sizes = _sizes(counted, "bin")
    return Histogram(_sources(counted), edges, [], [sizes.get(number, Volume()) for number in range(len(edges) - 1)])


def _bins(low: float, high: float, mean: float, least: float | None, whole: bool) -> tuple[list[float], pl.Expr]:
    """Return round bin edges, and an expression for each value's bin. A long tail gets logarithmic bins."""
    if least and low >= 0 and high > max(100 * least, 20 * mean):
        first, last = (math.floor(math.log10(end) * _BINS_PER_DECADE) for end in (max(least, high / 1e12), high))
        grown = (float(f"{10 ** (power / _BINS_PER_DECADE):.2g}") for power in range(first, last + 3))
        edges = sorted({float(math.ceil(edge)) if whole else edge for edge in grown} | {low})
        edges = [edge for edge in edges if edge >= low]
        edges = edges[: 1 + sum(edge <= high for edge in edges)]
        return edges, _VALUE.bin_intervals(edges[1:-1], labels=False)
    least_step = max(high / _MOST_BINS - low / _MOST_BINS, whole, abs(high) * 1e-9) or 1
    step = next(
        step for factor in (1, 2, 5, 10) if (step := factor * 10.0 ** math.floor(math.log10(least_step))) >= least_step
    )
    first, last = (math.floor(end / step + 1e-9) for end in (low, high))
    return [float(f"{number * step:.12g}") for number in range(first, last + 2)], (_VALUE / step + 1e-9).floor() - first


def _by_name(rows: pl.LazyFrame, documents: int) -> Histogram:
    sample = collect(rows.select("value").gather_every(documents // _SAMPLED_NAMES + 1))["value"]
    names = sample.value_counts().sort(["count", "value"], descending=[True, False])["value"][:_MOST_NAMES].to_list()
    counted = collect(rows.group_by("source", name=pl.when(_VALUE.is_in(names)).then(_VALUE)).agg(_SIZE))
    sizes = _sizes(counted, "name")
    names.sort(key=lambda name: -sizes[name].documents - sizes[name].filtered)
    rest = sizes.get(None, Volume())
    return Histogram(_sources(counted), [], names, [sizes[name] for name in names], rest.documents + rest.filtered)


def _sources(counted: pl.DataFrame) -> list[int]:
    return counted["source"].unique().sort().to_list()


def _sizes(counted: pl.DataFrame, key: str) -> dict[object, Volume]:
    sums = counted.group_by(key).agg(pl.sum(*Volume._fields))
    return {value: Volume(*size) for value, *size in sums.rows()}
