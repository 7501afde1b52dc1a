"""The asset `dedup_clusters`."""

from typing import Any

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report, column_schema
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.release import tables
from corpus_assets.stages.provenance.examples import example_pairs

_BYTES_CUT = {"lines": "repeated line bytes cut", "substring": "substring bytes cut"}


@corpus_asset(stages.dedup_clusters, metadata=column_schema(tables.REMOVED))
@unless_released
def dedup_clusters(build: Build, keys: set[int]) -> Report:
    """Finds the documents that are copies of others, each with the twin that survives it, and joins repositories."""
    build.run(stages.dedup_clusters, keys)
    corpus, survivors = build.corpus, build.deduplicated
    values: dict[str, Any] = flow(
        build.recipe, Tally.cleaned(corpus.inputs.values()), Tally.of(corpus, survivors.reason)
    )
    values |= {_BYTES_CUT[step.name]: step.outcome.info.bytes_cut for step in survivors.steps}
    values["example pairs"] = example_pairs(corpus, build.duplicates)
    return Report(survivors.verdicts.key, values)
