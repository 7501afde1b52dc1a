"""Counts a column's documents and tokens by bin or by value, and on either side of a threshold."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from corpus_assets.explorer.column_table import open_column
from corpus_assets.explorer.view import ReleaseView, collect

_MOST_BINS, _BINS_PER_DECADE = 100, 10
_MOST_NAMES = 30
_SAMPLED_NAMES = 200_000  # the commonest values are picked among so many, which bounds the memory that counting takes
_NEIGHBOURS = 4
_VALUE = pl.col("value")
_SIZE = [pl.len().alias("documents"), pl.col("tokens").sum()]


class Volume(NamedTuple):
    documents: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Histogram:
    sources: list[int]  # those in which some kept document has a value
    edges: list[float]  # of the bins, for numbers and dates
    names: list[str]  # the commonest values, for others
    sizes: list[Volume]  # one for each bin or name


def rows_in(view: ReleaseView, name: str, sources: list[int] | None) -> pl.LazyFrame:
    """Return a column's lazy rows for these sources, or for all if `sources` is None."""
    rows = view.remembered(open_column, name).rows
    everywhere = sources is None or len(sources) == len(view.manifest.counts.sources)
    return rows if everywhere else rows.filter(pl.col("source").is_in(sources or []))


def histogram(view: ReleaseView, name: str, source: int | None) -> Histogram:
    """Count the kept documents and their tokens in each bin, or for each common value, of a column."""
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
    names.sort(key=lambda name: -sizes[name].documents)
    return Histogram(_sources(counted), [], names, [sizes[name] for name in names])


def _sources(counted: pl.DataFrame) -> list[int]:
    return counted["source"].unique().sort().to_list()


def _sizes(counted: pl.DataFrame, key: str) -> dict[object, Volume]:
    return {value: Volume(*size) for value, *size in counted.group_by(key).agg(pl.sum("documents", "tokens")).rows()}


@dataclass(frozen=True)
class Sides:
    """Holds the documents on each side of a threshold, keyed by whether they pass. None is for missing values."""

    sizes: dict[object, Volume]
    nearest: dict[bool, dict[int, object]]  # a few values, by uid


def sides(rows: pl.LazyFrame, at: float | str) -> Sides:
    """Count the documents on each side of a threshold, and pick a few examples of each.

    The test is `value >= at` for a number, and `value = at` for a name.
    """
    passes: pl.Expr = _VALUE.eq(at) if isinstance(at, str) else _VALUE.ge(at)
    shown = rows.select("uid", "value")
    if isinstance(at, str):
        examples = [shown.filter(side).head(_NEIGHBOURS) for side in (passes.not_(), passes)]
    else:
        below, above = (
            shown.filter(passes.not_()).top_k(_NEIGHBOURS, by="value"),
            shown.filter(passes).bottom_k(_NEIGHBOURS, by="value"),
        )
        examples = [below.sort("value", descending=True), above.sort("value")]
    counted, *found = pl.collect_all([rows.group_by(passes=passes).agg(_SIZE), *examples], engine="streaming")
    return Sides(_sizes(counted, "passes"), {bool(side): dict(table.rows()) for side, table in enumerate(found)})
