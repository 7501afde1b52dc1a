"""The asset `cleaned_text`."""

from collections import Counter

import dagster as dg

from corpus_assets.defs.asset import Asset, corpus_asset
from corpus_assets.defs.assets.raw_sources import raw_sources
from corpus_assets.defs.report import NO_TOTALS, PROCESSED, Check, Report
from corpus_assets.defs.sources import screen_assets, tokenizer_assets
from corpus_assets.defs.totals import Tally, flow
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.preflight.checks import check_before_cleaning
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.clean.corpus import Block
from corpus_assets.stages.provenance.examples import example_documents
from corpus_assets.steps.filters.trash import OWN_TOKENIZER
from corpus_assets.steps.registry import spell_step

_READABLE = "readable_sources"


def _reads(recipe: Recipe) -> list[Asset | dg.AssetKey]:
    """A loaded tokenizer decides which ids a token source may hold, how chats read, and what `trash` counts."""
    counts_tokens = recipe.clean.trash and recipe.clean.trash.tokenizer == OWN_TOKENIZER
    needs_tokenizer = (
        counts_tokens or recipe.uses_chat_template or any(source.pretokenized for source in recipe.sources)
    )
    return [raw_sources, *(one.key for one in [*screen_assets(recipe), *tokenizer_assets(recipe) * needs_tokenizer])]


@corpus_asset(
    reads=_reads,
    settings=lambda recipe: [
        [
            [source.reading(), [[spell_step(step), step.version] for step in recipe.steps_for(source)]]
            for source in recipe.sources
        ],
        [recipe.where, *(source.where for source in recipe.sources)],
        recipe.screen,
        [own["chat"] for own in recipe.markup().values() if "chat" in own],
        recipe.dedup.near,
    ],
    partitioned=True,
    checks={
        _READABLE: "Each source has the fields that the recipe names, and no more unreadable records than it allows"
    },
)
def cleaned_text(build: Build, keys: set[int]) -> Report:
    """Reads each piece, takes it through the steps and `where`, screens it and signs it for dedup."""
    build.inputs.list_screens()
    return _clean(build, keys)


@unless_released
def _clean(build: Build, keys: set[int]) -> Report:
    cleaner, pieces = build.cleaner, build.raw.pieces_in(keys)
    blocks = cleaner.blocks_of(pieces)
    check_before_cleaning(build, pieces)
    due = {id(block) for block in cleaner.clean(blocks + cleaner.inherited_blocks * (0 in keys))}
    shares: dict[int, list[Block]] = {key: [] for key in keys}
    for block in blocks:
        shares[build.raw.partition(block.piece)].append(block)
    by_partition = {
        key: _figures(build.recipe, own) | {PROCESSED: sum(id(block) in due for block in own)}
        for key, own in shares.items()
    }
    if not cleaner.is_complete():  # a source is judged as a whole, so the check waits for the last partition
        return Report(fingerprint([block.identity() for block in blocks]), NO_TOTALS, by_partition)
    try:
        warnings = [{"warning": warning} for warning in cleaner.warnings]
    except CorpusError as error:
        return Report("", checks={_READABLE: Check(False, {"cause": str(error)})}, error=error)
    totals = _figures(build.recipe, [block for block in cleaner.corpus.blocks if block.piece])
    values = {**totals, "preview": example_documents(cleaner.corpus)}
    return Report(cleaner.corpus.key, values, by_partition, {_READABLE: Check(True, {"warnings": warnings})})


def _figures(recipe: Recipe, blocks: list[Block]) -> dict[str, int]:
    tally, others = Tally(), Counter({"bytes read": 0})
    for block in blocks:
        tally.add(block.reasons())
        others.update({f"edited: {name}": count for name, count in block.text.info.edits.items()})
        others.update(block.text.info.counts | {"bytes read": block.text.info.bytes})
    return flow(recipe, None, tally) | others
