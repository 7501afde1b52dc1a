"""The asset `source_families`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.assets.cleaned_text import cleaned_text
from corpus_assets.defs.assets.dedup_clusters import dedup_clusters
from corpus_assets.defs.report import Report, column_schema
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline.build import Build
from corpus_assets.release import tables


@corpus_asset(
    reads=lambda _: [dedup_clusters, cleaned_text],
    settings=lambda recipe: recipe.families,
    used=lambda recipe: recipe.split or recipe.trains_tokenizer,
    metadata=column_schema(tables.FAMILIES),
)
@unless_released
def source_families(build: Build, keys: set[int]) -> Report:
    """Joins groups into families of related documents, by their copies and by derivation."""
    families = build.families
    return Report(families.key, {name.replace("_", " "): count for name, count in families.info})
