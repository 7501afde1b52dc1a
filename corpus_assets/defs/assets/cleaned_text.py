"""The asset `cleaned_text`."""

import dagster as dg
import numpy as np

from corpus_assets.cleaning.reasons import Reason, reason_names
from corpus_assets.defs.asset import Asset, corpus_asset
from corpus_assets.defs.assets.raw_sources import raw_sources
from corpus_assets.defs.report import PROCESSED, Check, Report, counters
from corpus_assets.defs.sources import screen_assets, tokenizer_assets
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.errors import CorpusError
from corpus_assets.operators.filters.trash import OWN_TOKENIZER
from corpus_assets.operators.registry import spell_step
from corpus_assets.pipeline.build import Build
from corpus_assets.pipeline.preflight.checks import check_before_cleaning
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import fingerprint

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
    cleaner, names, pieces = build.cleaner, reason_names(build.recipe), build.raw.pieces_in(keys)
    blocks = cleaner.blocks_of(pieces)
    check_before_cleaning(build, pieces)
    due = {id(block) for block in cleaner.clean(blocks + cleaner.frozen_blocks * (0 in keys))}
    totals = counters(keys, "records", "documents", "dropped", "bytes", PROCESSED)
    for block in blocks:
        own, reasons = totals[build.raw.partition(block.piece)], np.bincount(block.reasons(), minlength=1).tolist()
        own.update({"records": block.count, "bytes": block.text.info.bytes, PROCESSED: int(id(block) in due)})
        own.update({"documents": reasons[Reason.KEPT], "dropped": block.count - reasons[Reason.KEPT]})
        own.update({f"dropped: {names[code]}": count for code, count in enumerate(reasons) if code and count})
        own.update({f"edited: {name}": count for name, count in block.text.info.edits.items()})
        own.update(block.text.info.counts)
    if not cleaner.is_complete():  # a source is judged as a whole, so the check waits for the last partition
        return Report(fingerprint([block.identity() for block in blocks]), by_partition=totals)
    try:
        warnings = [{"warning": warning} for warning in cleaner.warnings]
    except CorpusError as error:
        return Report("", checks={_READABLE: Check(False, {"cause": str(error)})}, error=error)
    return Report(cleaner.corpus.key, by_partition=totals, checks={_READABLE: Check(True, {"warnings": warnings})})
