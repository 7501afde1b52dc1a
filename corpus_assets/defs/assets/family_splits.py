"""The asset `family_splits`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.assets.document_tokens import document_tokens
from corpus_assets.defs.assets.source_families import source_families
from corpus_assets.defs.report import Report, column_schema
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.pipeline.release.warnings import split_plan
from corpus_assets.release import tables
from corpus_assets.release.layout import Json


@corpus_asset(
    reads=lambda _: [source_families, document_tokens],
    settings=lambda recipe: [recipe.budget, recipe.split, recipe.seed, recipe.repeats],
    used=lambda recipe: recipe.split or recipe.budget or recipe.repeats,
    metadata=column_schema(tables.DOCUMENTS),
)
@unless_released
def family_splits(build: Build, keys: set[int]) -> Report:
    """Meets the token budget exactly, repeats sources, and gives whole families to train, validation and test."""
    counts = Candidate(build).counts
    values: Json = flow(build.recipe, Tally.tokenized(build), Tally.of(build.cleaner.corpus, build.selection.reason))
    values |= {build.recipe.unit: counts.tokens, "families": counts.families}
    for name, split in counts.splits.items():
        values |= {f"{name} {build.recipe.unit}": split.tokens, f"{name} documents": split.documents}
    values["quotas"] = [{"shortfall": ""} | row for row in split_plan(build)["quotas"]]
    return Report(build.selection.key, values)
