"""The asset `cleaned_text`."""

from collections import Counter

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.report import NO_PREVIEW, NO_TOTALS, PROCESSED, Check, Report
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline import stages
from corpus_assets.pipeline.build import Build
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.provenance.examples import example_documents

_READABLE = "readable_sources"
_PROMISE = "Each source has the fields that the recipe names, and no more unreadable records than it allows"


@corpus_asset(stages.cleaned_text, checks=lambda _: {_READABLE: _PROMISE})
def cleaned_text(build: Build, keys: set[int]) -> Report:
    """Reads each piece, takes it through the steps and `where`, screens it and signs it for dedup."""
    build.inputs.list_screens()
    return _clean(build, keys)


@unless_released
def _clean(build: Build, keys: set[int]) -> Report:
    due = {block.text.key for block in build.run(stages.cleaned_text, keys)}
    cleaner = build.cleaner
    blocks = cleaner.blocks_of(build.raw.pieces_in(keys))
    shares: dict[int, list[InputBlock]] = {key: [] for key in keys}
    for block in blocks:
        shares[build.raw.partition(block.piece)].append(block)
    by_partition = {
        key: _figures(build.recipe, share) | {PROCESSED: sum(block.text.key in due for block in share)}
        for key, share in shares.items()
    }
    if not cleaner.is_complete():  # a source is judged as a whole, so the check waits for the last partition
        return Report(fingerprint([block.identity() for block in blocks]), NO_TOTALS, by_partition)
    try:
        warnings = [{"warning": warning} for warning in cleaner.warnings]
    except CorpusError as error:
        return Report("", checks={_READABLE: Check(False, {"cause": str(error)})}, error=error)
    totals = _figures(build.recipe, list(cleaner.corpus.inputs.values()))
    # Takedowns are applied later, so any document here may be one that must not be shown.
    preview = NO_PREVIEW if build.inputs.exclusions else example_documents(cleaner.corpus)
    values = {**totals, "preview": preview}
    return Report(cleaner.corpus.key, values, by_partition, {_READABLE: Check(True, {"warnings": warnings})})


def _figures(recipe: Recipe, blocks: list[InputBlock]) -> dict[str, int]:
    others = Counter({"bytes read": 0})
    for block in blocks:
        others.update({f"edited: {name}": count for name, count in block.text.info.edits.items()})
        others.update(block.text.info.counts | {"bytes read": block.text.info.bytes})
    return flow(recipe, None, Tally.cleaned(blocks)) | others
