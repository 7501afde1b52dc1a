"""Reads one column of removed documents. Only the work folder has their values."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.explorer.view import ReleaseView, collect
from corpus_assets.release import layout as release
from corpus_assets.stages.clean.cleaned_text import COLUMNS, CleanedText
from corpus_assets.stages.ingest.columns import conformed
from corpus_assets.steps.protocol import ROW

# A detail names the term that failed, and then the values that it read.
_FAILED = pl.col("detail").str.extract(r"(?s)^fails ((?:'[^']*'|[^;])*)").fill_null("")
_Reader = Callable[[CleanedText, np.ndarray], Iterator[tuple[np.ndarray, pl.Series]]]  # gives rows and their values


def filtered_sizes(view: ReleaseView) -> pl.LazyFrame | None:
    """Return the filtered documents with the bytes of their text as `value`, or None if the build is gone."""
    return _filtered(view, lambda text, rows: iter([(rows, pl.Series(text.lengths(rows)))]))


def filtered_values(view: ReleaseView, name: str) -> pl.LazyFrame | None:
    """Return the filtered documents with a column as `value`, typed as in the release, or None if the build is gone."""
    return _filtered(view, _column_reader(view, name))


def removed_values(view: ReleaseView, name: str) -> pl.LazyFrame | None:
    """Return the `source`, `reason` and `value` of every removed record, or None if the build is gone."""
    listed = collect(view.scan(release.REMOVED).select("uid", "source", pl.col("reason").cast(pl.Categorical)))
    return _with_values(view, listed, _column_reader(view, name))


def _column_reader(view: ReleaseView, name: str) -> _Reader:
    schema = pa.schema([pq.read_schema(view.release.folder / release.COLUMNS).field(name)])

    def read(text: CleanedText, rows: np.ndarray) -> Iterator[tuple[np.ndarray, pl.Series]]:
        for table in text.rows_of(COLUMNS, rows) if name in text.info.columns else ():
            yield table[ROW].to_numpy(), pl.DataFrame(conformed(table, schema)).to_series()

    return read


def _filtered(view: ReleaseView, read: _Reader) -> pl.LazyFrame | None:
    filtered = view.scan(release.REMOVED).filter(pl.col("reason") == "filtered")
    if not view.manifest.counts.removed.get("filtered"):
        return None
    return _with_values(view, collect(filtered.select("uid", "source", failed=_FAILED.cast(pl.Categorical))), read)


def _with_values(view: ReleaseView, listed: pl.DataFrame, read: _Reader) -> pl.LazyFrame | None:
    stored, parts = view.texts.stored, []
    try:
        for block, rows, uids in stored.locate(listed["uid"].to_numpy()):
            for found, values in read(stored.entry(CleanedText, block.text), rows) if block.spans else ():
                parts.append(pl.DataFrame({"uid": uids[np.searchsorted(rows, found)], "value": values}))
    except OSError:
        return None
    return listed.join(pl.concat(parts), "uid", "left", maintain_order="left").lazy() if parts else None
