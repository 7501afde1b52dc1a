"""The asset `dedup_clusters`."""

from typing import Any

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report, column_schema
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.release import tables
from corpus_assets.stages.dedup.cut_text import bytes_cut
from corpus_assets.stages.provenance.examples import example_pairs


@corpus_asset(stages.dedup_clusters, metadata=column_schema(tables.REMOVED))
@unless_released
def dedup_clusters(build: Build, keys: set[int]) -> Report:
    """Finds the documents that are copies of others, each with the twin that survives it, and joins repositories."""
    build.run(stages.dedup_clusters, keys)
    duplicates, texts = build.duplicates, build.texts
    values: dict[str, Any] = flow(build.recipe, Tally.cleaned(build.corpus), Tally.deduplicated(build))
    if build.recipe.dedup.lines:
        values["repeated line bytes cut"] = bytes_cut(texts).line_bytes
    if build.recipe.dedup.substring:
        values["substring bytes cut"] = bytes_cut(texts).substring_bytes
    values["example pairs"] = example_pairs(build.corpus, duplicates)
    return Report(duplicates.key, values)
