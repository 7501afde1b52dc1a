"""Excerpts of removed documents, for Dagster and, if the recipe allows it, the report."""

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.cleaning.origins import Origins
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.dedup.duplicates import Duplicates
from corpus_assets.release.layout import Json

_EXCERPT_BYTES = 240


def example_pairs(corpus: Corpus, duplicates: Duplicates, per_reason: int = 5) -> list[Json]:
    """Removed duplicates beside their twins, spread over the corpus."""

    origins = Origins(corpus)

    def describe(document: int) -> tuple[str, str]:
        number, rows, _ = next(corpus.by_block(np.array([document])))
        block = corpus.blocks[number]
        start = block.text.take(rows, _EXCERPT_BYTES).values
        text = str(start[:30].tolist()) if block.pretokenized else start.tobytes().decode(errors="ignore")
        if not block.piece:
            return "a frozen heldout", text
        origin = origins.of(np.array([document]))
        return f"{origin['file'][0]}:{origin['row'][0]}", text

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
