"""The asset `family_splits`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report, column_schema
from corpus_assets.defs.totals import Tally, flow, total_note
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.candidate import Candidate
from corpus_assets.pipeline.release.warnings import split_plan
from corpus_assets.release import tables
from corpus_assets.release.layout import Json
from corpus_assets.release.mix_table import MixRow, mix_tables
from corpus_assets.stages.tokenize.tokenized_corpus import after_tokenizing


@corpus_asset(stages.family_splits, metadata=column_schema(tables.DOCUMENTS))
@unless_released
def family_splits(build: Build, keys: set[int]) -> Report:
    """Plans the budget or the phases, repeats sources, and gives whole families to train, validation and test."""
    build.run(stages.family_splits, keys)
    counts = Candidate(build).counts
    data = build.tokenized
    before = Tally.of(build.corpus, after_tokenizing(data.survivors, data.tokens, len(data.framing))[0])
    values: Json = flow(build.recipe, before, Tally.of(build.corpus, build.selection.reason))
    values |= {build.recipe.unit: counts.tokens, "families": counts.families}
    for name, split in counts.splits.items():
        values |= {f"{name} {build.recipe.unit}": split.tokens, f"{name} documents": split.documents}
    values |= total_note(counts)
    values["quotas"] = [{"shortfall": ""} | row for row in split_plan(build)["quotas"]]
    if mix := mix_tables(build.selection.info.mix):
        values["mix"] = [
            {"phase": table.phase.name} | _cells(row, build.recipe.unit) for table in mix for row in table.rows
        ]
    return Report(build.selection.key, values)


def _cells(row: MixRow, unit: str) -> Json:
    return dict(zip(["stratum", "supply", "share wanted", "share got", "epochs", unit], row, strict=True))
