"""The asset `token_binaries`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.assets.document_tokens import document_tokens
from corpus_assets.defs.assets.family_splits import family_splits
from corpus_assets.defs.report import Report, file_list
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.release.candidate import Candidate


@corpus_asset(
    reads=lambda _: [family_splits, document_tokens],
    settings=lambda recipe: [recipe.settings()["outputs"], recipe.seed],
    partitioned=True,
)
@unless_released
def token_binaries(build: Build, keys: set[int]) -> Report:
    """Writes the files of the release's outputs. Key i owns the shards j with j mod partitions = i."""
    candidate, step, unit = Candidate(build), build.recipe.partitions, build.recipe.unit
    candidate.write(keys)
    lists = {}
    for key in keys:
        parts = [part.describe() for output in candidate.outputs for part in output.parts[key::step]]
        lists[key] = file_list(
            [{"file": part.file, "rows": part.rows or None, unit: part.tokens} for part in parts], unit
        )
    return Report(candidate.id, by_partition=lists)
