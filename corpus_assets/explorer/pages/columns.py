"""Shows a column's histogram, and what a threshold on it would remove."""

import datetime
import itertools
import math
from typing import Any

import yaml

from corpus_assets.errors import CorpusError
from corpus_assets.explorer.column_table import ColumnSummary, column_names, open_column
from corpus_assets.explorer.histograms import Histogram, Volume, histogram, rows_in, sides
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import ReleaseView

_EPOCH = datetime.date(1970, 1, 1)
_DAYS = (datetime.date.min - _EPOCH).days, (datetime.date.max - _EPOCH).days


def _chosen(request: PageRequest) -> tuple[ColumnSummary, Histogram]:
    view, source = request.view, request.text("source")
    name = request.text("name") or column_names(view)[0]
    column = view.remembered(open_column, name)
    return column, view.remembered(histogram, name, view.source_code(source) if source else None)


def _spelled(column: ColumnSummary, value: Any, digits: int = 15) -> str:
    if column.kind == "date":
        return str(_EPOCH + datetime.timedelta(min(max(value, _DAYS[0]), _DAYS[1])))
    return value if column.kind == "name" else f"{value:.{digits}g}"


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
    return value


def columns(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page with a column's histogram and threshold slider."""
    column, counted = _chosen(request)
    labels, documents = [_spelled(column, edge) for edge in counted.edges], [size.documents for size in counted.sizes]
    tenth = sum(below <= sum(documents) / 10 for below in itertools.accumulate(documents))
    at = request.text("at") or (labels[max(tenth, 1)] if labels else counted.names[0] if counted.names else "")
    chart = {"edges": labels, "documents": documents, "tokens": [size.tokens for size in counted.sizes]}
    chart_values = chart | {"unit": request.view.manifest.unit, "dates": column.kind == "date"}
    return {
        "names": column_names(request.view),
        "column": column,
        "histogram": counted,
        "at": at,
        "chart": chart_values,
    }


def threshold(request: PageRequest) -> dict[str, Any]:
    """Return the values for the part of the page that follows the slider: counts, examples and `where` lines."""
    view, (column, counted) = request.view, _chosen(request)
    at, stays = _parsed(column, request.text("at")), request.text("keep") != "rest"
    found = sides(rows_in(view, column.name, counted.sources), at)
    records = view.records([*found.nearest[False], *found.nearest[True]])
    shown = view.with_contents(records)
    examples = {
        side: [
            (_spelled(column, values[record["uid"]], 7), record, content)
            for record, content in shown
            if record["uid"] in values
        ]
        for side, values in found.nearest.items()
    }
    too_late = any(column.name in step.columns for step in view.manifest.corpus_steps)  # `where` runs before those
    failing, missing = found.sizes.get(not stays, Volume()), found.sizes.get(None, Volume())
    return {
        "column": column,
        "go": Volume(failing.documents + missing.documents, failing.tokens + missing.tokens),
        "stay": found.sizes.get(stays, Volume()),
        "missing": missing,
        "going": examples[not stays],
        "staying": examples[stays],
        "lines": _where_lines(view, counted.sources, _condition(column, at, stays))
        if column.sql and not too_late
        else {},
    }


def _condition(column: ColumnSummary, at: float | str, stays: bool) -> str:
    value = _spelled(column, at)
    if column.kind != "number" and column.quoted:
        value = "'" + value.replace("'", "''") + "'"
    relations = ("<>", "=") if column.kind == "name" else ("<", ">=")
    return f"{column.sql} {relations[stays]} {value}"


def _where_lines(view: ReleaseView, sources: list[int], condition: str) -> dict[str, list[str]]:
    """Return the `where` lines that add `condition` to the recipe's existing ones.

    Each maps to the sources that it goes under, or to an empty list for the recipe's top level.
    """

    def line(settings: dict[str, Any]) -> str:
        where = f"({settings['where']}) AND {condition}" if settings.get("where") else condition
        return yaml.safe_dump({"where": where}, allow_unicode=True, width=math.inf).strip()

    listed = view.manifest.settings["sources"]
    if set(range(len(listed))) <= set(sources):
        return {line(view.manifest.settings): []}
    lines: dict[str, list[str]] = {}
    for source in (listed[code] for code in sources if code < len(listed)):
        lines.setdefault(line(source), []).append(source["name"])
    return lines
