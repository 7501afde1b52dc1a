"""The asset `dedup_clusters`."""

from typing import Any

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.assets.cleaned_text import cleaned_text
from corpus_assets.defs.report import Report, column_schema
from corpus_assets.defs.sources import exclusion_assets
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline.build import Build
from corpus_assets.recipe.sections import Dedup, Exclude
from corpus_assets.release import tables
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.dedup.cut_text import bytes_cut
from corpus_assets.stages.provenance.examples import example_pairs


@corpus_asset(
    reads=lambda recipe: [cleaned_text, *(files.key for files in exclusion_assets(recipe))],
    settings=lambda recipe: [recipe.dedup, recipe.families, recipe.exclude, *recipe.repositories.items()],
    used=lambda recipe: recipe.dedup != Dedup() or recipe.exclude != Exclude() or bool(recipe.repositories),
    metadata=column_schema(tables.REMOVED),
)
@unless_released
def dedup_clusters(build: Build, keys: set[int]) -> Report:
    """Finds the documents that are copies of others, each with the twin that survives it, and joins repositories."""
    duplicates, texts = build.duplicates, build.texts
    values: dict[str, Any] = flow(build.recipe, Tally.cleaned(build.cleaner.corpus), Tally.deduplicated(build))
    if build.recipe.dedup.lines:
        values["repeated line bytes cut"] = bytes_cut(texts).line_bytes
    if build.recipe.dedup.substring:
        values["substring bytes cut"] = bytes_cut(texts).substring_bytes
    values["example pairs"] = example_pairs(build.cleaner.corpus, duplicates)
    return Report(fingerprint(duplicates.key, build.recipe.dedup.cuts, *build.recipe.repositories.items()), values)
