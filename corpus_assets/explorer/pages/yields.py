"""Shows what became of the records with each value of a column, such as each language."""

from typing import Any, NamedTuple

import polars as pl

from corpus_assets.explorer.filtered_rows import removed_values
from corpus_assets.explorer.request import PageRequest
from corpus_assets.explorer.view import NotFound, ReleaseView, collect
from corpus_assets.release import layout as release

_MOST_VALUES = 50
_KEPT = "kept"


class Yield(NamedTuple):
    value: str | None
    records: int
    by_fate: dict[str, int]


def yields(request: PageRequest) -> dict[str, Any]:
    """Return the values for the page of removals by reason and by the value of one column."""
    view = request.view
    schema = view.scan(release.COLUMNS).collect_schema() if view.has(release.COLUMNS) else {}
    names = [
        name
        for name, kind in schema.items()
        if name != "uid" and (kind in (pl.String, pl.Boolean) or kind.is_integer())
    ]
    name = request.text("name") or next(iter(sorted(names, key="language".__ne__)), "")
    if name and name not in names:
        raise NotFound(f"there is no column {name[:60]!r} of names or whole numbers")
    rows, count, has_removed = view.remembered(_yields, name) if name else ([], 0, False)
    reasons = [reason for reason in view.manifest.counts.removed if any(reason in row.by_fate for row in rows)]
    return {"names": names, "name": name, "rows": rows, "count": count, "reasons": reasons, "has_removed": has_removed}


def _yields(view: ReleaseView, name: str) -> tuple[list[Yield], int, bool]:
    """Return the commonest values' yields, the number of values, and whether the removed records are counted."""
    value = pl.col("value").cast(pl.String)
    kept = (
        view.scan(release.DOCUMENTS)
        .select("uid")
        .join(view.scan(release.COLUMNS).select("uid", value=pl.col(name)), "uid", "left")
    )
    parts = [kept.select(value, fate=pl.lit(_KEPT))]
    if (removed := removed_values(view, name)) is not None:
        parts.append(removed.select(value, fate=pl.col("reason").cast(pl.String).replace("joined", _KEPT)))
    counted = collect(pl.concat(parts).group_by("value", "fate").len())
    by_value = counted.group_by("value").agg("fate", "len", records=pl.col("len").sum())
    commonest = by_value.sort(["records", "value"], descending=[True, False]).head(_MOST_VALUES)
    rows = [
        Yield(value, records, dict(zip(fates, counts, strict=True)))
        for value, fates, counts, records in commonest.rows()
    ]
    return rows, len(by_value), removed is not None or not view.manifest.counts.removed
