"""Defines what an asset reports, and converts it to Dagster metadata.

Text from users' data goes only into plain values and table cells.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg
import pyarrow as pa

from corpus_assets.errors import CorpusError

PROCESSED = "pieces processed"
NO_TOTALS = {"totals": "shown once every partition is materialized"}
NO_PREVIEW = "None is shown for a recipe with `exclude`; the explorer shows what is kept"
_FILES_SHOWN = 20  # per partition; Dagster takes long to record a table

Values = Mapping[str, Any]  # numbers, strings, paths, and lists of rows


@dataclass(frozen=True)
class Check:
    """The result of one asset check, with its metadata."""

    passed: bool
    values: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """What an asset's body returns: its data version, its metadata and the results of its checks."""

    version: str  # a fingerprint of the whole result, whichever partitions were asked for
    values: Values = field(default_factory=dict)  # of the whole corpus
    by_partition: Mapping[int, Values] = field(default_factory=dict)
    checks: Mapping[str, Check] = field(default_factory=dict)  # those that ran
    error: CorpusError | None = None  # raised once the checks are recorded
    release: Path | None = None


def counters(keys: set[int], *always: str) -> dict[int, Counter[str]]:
    """Create a counter for each partition, in which the names `always` start at 0 so that they are always shown."""
    return {key: Counter(dict.fromkeys(always, 0)) for key in keys}


def first_rows(name: str, rows: list[Any], limit: int) -> Values:
    """Return metadata for a table of at most `limit` rows, with an entry that says so if there are more."""
    cut = {f"{name} shown": f"the first {limit:,} of {len(rows):,}"} if len(rows) > limit else {}
    return {name: rows[:limit], **cut}


def file_list(rows: list[dict[str, Any]], unit: str) -> Values:
    """Return metadata for a list of files: their number, the total of their column `unit`, and the first few rows."""
    return {"files": len(rows), unit: sum(row[unit] for row in rows), **first_rows("file list", rows, _FILES_SHOWN)}


def column_schema(schema: pa.Schema) -> Values:
    """Return the metadata that makes the UI show the columns of an asset's provenance table."""
    return {"dagster/column_schema": dg.TableSchema([dg.TableColumn(field.name, str(field.type)) for field in schema])}


def as_metadata(values: Values) -> dict[str, Any]:
    """Convert reported values to Dagster metadata. Lists of rows become tables, and empty lists are left out."""
    return {name: _table(value) if isinstance(value, list) else value for name, value in values.items() if value != []}


def _table(rows: list[dict[str, Any]]) -> dg.MetadataValue:
    schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
    return dg.MetadataValue.table([dg.TableRecord({name: row.get(name) for name in rows[0]}) for row in rows], schema)
