"""The asset `document_tokens`."""

import numpy as np

from corpus_assets.defs.asset import corpus_asset
from corpus_assets.defs.assets.cleaned_text import cleaned_text
from corpus_assets.defs.assets.dedup_clusters import dedup_clusters
from corpus_assets.defs.assets.tokenizer import tokenizer
from corpus_assets.defs.report import PROCESSED, Report, counters
from corpus_assets.defs.unchanged import unless_released
from corpus_assets.pipeline.build import Build
from corpus_assets.runtime.fingerprint import fingerprint


@corpus_asset(
    reads=lambda recipe: [cleaned_text, *[dedup_clusters] * bool(recipe.dedup.cuts), tokenizer],
    settings=lambda recipe: [recipe.markup(), recipe.seed] if recipe.markup() else None,
    partitioned=True,
)
@unless_released
def document_tokens(build: Build, keys: set[int]) -> Report:
    """Encodes each piece's text. With no tokenizer, counts its characters."""
    tokens, unit = build.tokens, build.recipe.unit
    if unit == "characters":
        build.context.observer.inform("The recipe has no tokenizer, so lengths, quotas and any budget count characters")
    due = set(tokens.encode(keys))
    totals, engines = counters(keys, "documents", unit, PROCESSED), set()
    for number, (key, ids) in enumerate(zip(tokens.partitions, tokens.entries, strict=True)):
        if key in keys:
            documents = int(np.count_nonzero(ids.lengths()))
            totals[key].update({"documents": documents, unit: ids.info.tokens, PROCESSED: int(number in due)})
            engines.add(ids.info.engine)
    return Report(fingerprint([ids.key for ids in tokens.entries]), {"encoder": "; ".join(sorted(engines))}, totals)
