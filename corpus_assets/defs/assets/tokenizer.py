"""The asset `tokenizer`."""

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import Report
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.token_space import given_tokenizer
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer


@corpus_asset(stages.tokenizer)
def tokenizer(build: Build, keys: set[int]) -> Report:
    """Loads the tokenizer, keeps that of the last release, or trains one clear of the heldouts."""
    if given := given_tokenizer(build.context, build.continuation):
        return _report(given)
    return _train(build, keys)


@unless_released
def _train(build: Build, keys: set[int]) -> Report:
    build.run(stages.tokenizer, keys)
    assert build.tokenizer
    return _report(build.tokenizer)


def _report(stored: StoredTokenizer) -> Report:
    info = stored.info
    values = {"model": info.model, "vocab size": info.vocab_size, "largest id": info.largest_id, "sha256": info.sha256}
    return Report(info.sha256, values | {f"sample {unit}": count for unit, count in info.sample or ()})
