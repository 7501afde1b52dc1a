"""The asset `source_families`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report, column_schema
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.release import tables


@corpus_asset(stages.source_families, metadata=column_schema(tables.FAMILIES))
@unless_released
def source_families(build: Build, keys: set[int]) -> Report:
    """Joins groups into families of related documents, by their copies and by derivation."""
    build.run(stages.source_families, keys)
    families = build.families
    return Report(families.key, {name.replace("_", " "): count for name, count in families.info})
