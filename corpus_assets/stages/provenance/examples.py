"""Picks excerpts of documents to show in Dagster and, if the recipe allows it, in the report."""

from functools import partial

import numpy as np

from corpus_assets.release.layout import Json
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.origins import Origins
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.dedup.duplicates import Duplicates

_EXCERPT_BYTES = 240


def _describe(corpus: Corpus, origins: Origins, document: int) -> tuple[str, str]:
    """Return the document's origin and the start of its text."""
    number, rows, _ = next(corpus.by_block(np.array([document])))
    block = corpus.blocks[number]
    start = block.text.take(rows, _EXCERPT_BYTES).values
    text = str(start[:30].tolist()) if block.pretokenized else start.tobytes().decode(errors="ignore")
    if number not in corpus.inputs:
        return "a frozen heldout", text
    origin = origins.of(np.array([document]))
    return f"{origin['file'][0]}:{origin['row'][0]}", text


def example_documents(corpus: Corpus, most: int = 4) -> list[Json]:
    """Return excerpts of up to `most` cleaned documents, from pieces that are spread over the corpus."""
    origins, blocks = Origins(corpus), list(corpus.input_ranges())
    found = []
    for block, rows in blocks[:: max(len(blocks) // most, 1)][:most]:
        kept = rows.start + np.flatnonzero(block.reasons() == Reason.KEPT)
        found += [_describe(corpus, origins, document) for document in kept[: max(most // len(blocks), 1)]]
    return [{"document": origin, "text": text} for origin, text in found]


def example_pairs(corpus: Corpus, duplicates: Duplicates, per_reason: int = 5) -> list[Json]:
    """Return excerpts of removed duplicates beside their twins, picked evenly from across the corpus."""
    describe = partial(_describe, corpus, Origins(corpus))
    copies, pairs = duplicates.removed, []
    reasons = duplicates.reason[copies]
    twin_excluded = duplicates.reason[duplicates.twin] == Reason.EXCLUDED
    for reason in (Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE, Reason.HELDOUT_RELATIVE):
        places = np.flatnonzero((reasons == reason) & ~twin_excluded)
        for place in places[:: max(len(places) // per_reason, 1)][:per_reason]:
            (removed, removed_text), (twin, twin_text) = describe(copies[place]), describe(duplicates.twin[place])
            similarity = float(duplicates.similarity[place])
            pairs.append(
                {"reason": reason.name.lower(), "similarity": None if np.isnan(similarity) else round(similarity, 3)}
                | {"removed": removed, "removed text": removed_text, "twin": twin, "twin text": twin_text}
            )
    return pairs
