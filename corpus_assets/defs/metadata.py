"""A step's report as Dagster metadata. Users' text goes only into plain values and table cells, never Markdown."""

from typing import Any

import dagster as dg

from corpus_assets.release import tables as provenance

_TABLES = {
    "dedup_clusters": provenance.REMOVED,
    "source_families": provenance.FAMILIES,
    "family_splits": provenance.DOCUMENTS,
}


def schema_metadata(step: str) -> dict[str, Any]:
    """The columns of the provenance table that the step's result becomes."""
    if step not in _TABLES:
        return {}
    return {
        "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn(field.name, str(field.type)) for field in _TABLES[step]]
        )
    }


def as_metadata(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _table(value) if isinstance(value, list) else value for name, value in values.items() if value != []}


def _table(rows: list[dict[str, Any]]) -> dg.MetadataValue:
    schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
    return dg.MetadataValue.table([dg.TableRecord({name: row.get(name) for name in rows[0]}) for row in rows], schema)
