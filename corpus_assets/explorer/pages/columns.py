"""Shows a column's histogram, and what a threshold on it would remove."""

import datetime
import itertools
import math
from decimal import Decimal
from typing import Any

import polars as pl

from corpus_assets.errors import CorpusError
from corpus_assets.explorer.column_table import ColumnSummary, column_names, open_column
from corpus_assets.explorer.histograms import Histogram, histogram, rows_in
from corpus_assets.explorer.pages.documents import PAGE, listing
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.thresholds import Side, Threshold
from corpus_assets.explorer.view import NotFound, collect
from corpus_assets.explorer.where_edits import WhereEdits, where_edits

_LARGEST_WHOLE = 10**38
_EPOCH = datetime.date(1970, 1, 1)
_DAYS = (datetime.date.min - _EPOCH).days, (datetime.date.max - _EPOCH).days


def _chosen(request: PageRequest) -> tuple[ColumnSummary, Histogram]:
    view, source = request.view, request.text("source")
    name = request.text("name") or column_names(view)[0]
    column = view.remembered(open_column, name)
    return column, view.remembered(histogram, name, view.source_code(source) if source else None)


def _spelled(column: ColumnSummary, value: Any) -> str:
    """Spell a value with all of its digits, and without an exponent if it is a whole number of 64 bits."""
    if column.kind == "date":
        return str(_EPOCH + datetime.timedelta(min(max(value, _DAYS[0]), _DAYS[1])))
    if isinstance(value, float) and value.is_integer() and (column.is_whole or abs(value) < 2**63):
        return str(int(Decimal(repr(value))))
    return str(value)


def _parsed(column: ColumnSummary, text: str) -> float | str:
    if column.kind == "name":
        if not column.quoted and text not in ("true", "false"):
            raise CorpusError(f"{text[:60]!r} is not a value of this column; give true or false")
        return text
    try:
        value = (datetime.date.fromisoformat(text.strip()) - _EPOCH).days if column.kind == "date" else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        example = "2024-01-31" if column.kind == "date" else "0.25"
        raise CorpusError(f"the threshold {text[:60]!r} is not a {column.kind}; give one such as {example}")
    if column.is_whole:  # for whole values, 2.5 and 3 draw the same line
        return min(max(math.ceil(Decimal(text) if value else 0), -_LARGEST_WHOLE), _LARGEST_WHOLE)
    return value


def columns(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page with a column's histogram and threshold slider."""
    column, counted = _chosen(request)
    labels, documents = [_spelled(column, edge) for edge in counted.edges], [size.documents for size in counted.sizes]
    tenth = sum(below <= sum(documents) / 10 for below in itertools.accumulate(documents))
    at = request.text("at") or (labels[max(tenth, 1)] if labels else counted.names[0] if counted.names else "")
    filtered = [size.filtered for size in counted.sizes]
    chart = {"edges": labels, "documents": documents, "filtered": filtered}
    chart["tokens"] = [size.tokens for size in counted.sizes]
    counts, source = request.view.manifest.counts, request.text("source")
    totals = counts.sources[request.view.source_code(source)] if source else counts
    chart_values = chart | {"unit": request.view.manifest.unit, "dates": column.kind == "date"}
    return {
        "names": column_names(request.view),
        "column": column,
        "histogram": counted,
        "at": at,
        "chart": chart_values,
        "totals": totals,
    }


def _threshold(request: PageRequest) -> tuple[ColumnSummary, Threshold, WhereEdits]:
    view, (column, counted) = request.view, _chosen(request)
    at, at_least = _parsed(column, request.text("at")), request.text("keep") != "rest"
    edits = WhereEdits({}, [])
    too_late = any(column.name in step.columns for step in view.manifest.corpus_steps)  # `where` runs before those
    if column.sql and not too_late:
        value = _spelled(column, at)
        if column.kind != "number" and column.quoted:
            value = "'" + value.replace("'", "''") + "'"
        relation = (("<>", "=") if column.kind == "name" else ("<", ">="))[at_least]
        edits = where_edits(view.manifest.settings, counted.sources, column, relation, value)
    return column, Threshold(rows_in(view, column.name, counted.sources), at, at_least, edits.replaced), edits


def threshold(request: PageRequest) -> dict[str, Any]:
    """Return the values for the part of the page that follows the slider: counts, examples and `where` lines."""
    view, (column, line, edits) = request.view, _threshold(request)
    sizes, nearest = line.summary()
    records = view.records([uid for values in nearest.values() for uid in values])
    shown = {document.record["uid"]: document for document in view.with_contents(records)}
    examples = {
        side: [
            (f"{value:.7g}" if isinstance(value, float) else _spelled(column, value), shown[uid])
            for uid, value in values.items()
        ]
        for side, values in nearest.items()
    }
    return {"column": column, "sizes": sizes, "examples": examples, "edits": edits}


def side(request: PageRequest) -> dict[str, Any]:
    """Return the values for one page of the documents behind a count beside a threshold."""
    if (name := request.text("side")) not in list(Side):
        raise NotFound(f"a threshold has no side {name[:60]!r}; it has {', '.join(Side)}")
    view, (column, line, _) = request.view, _threshold(request)
    rows = line.rows_on(Side(name))
    total = collect(rows.select(pl.len())).item()
    uids = collect(rows.select("uid").slice(min(request.skip, total), PAGE))["uid"].to_list()
    return listing(request, total, view.with_contents(view.records(uids))) | {"column": column}
