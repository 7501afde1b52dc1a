"""Excerpts of removed documents, for Dagster and, if the recipe allows it, the report."""

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.release.layout import Json
from corpus_assets.runtime.store import Entry

_EXCERPT_BYTES = 240


def example_pairs(corpus: Corpus, fates: Entry, per_reason: int = 5) -> list[Json]:
    """Removed duplicates beside their twins, spread over the corpus."""

    def describe(document: int) -> tuple[str, str]:
        number, rows, _ = next(corpus.by_block(np.array([document])))
        block = corpus.blocks[number]
        start = block.text.take(rows, _EXCERPT_BYTES).values
        text = str(start[:30].tolist()) if block.pretokenized else start.tobytes().decode(errors="ignore")
        if not block.piece:
            return "a frozen heldout", text
        files, numbers = corpus.locate(np.array([document]))
        return f"{corpus.files[files[0]].file.name}:{numbers[0]}", text

    copies, pairs = fates.load("copy"), []
    reasons = fates.mapped("reason")[copies]
    for reason in (Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE, Reason.HELDOUT_RELATIVE):
        places = np.flatnonzero(reasons == reason)
        for place in places[:: max(len(places) // per_reason, 1)][:per_reason]:
            (removed, removed_text), (twin, twin_text) = describe(copies[place]), describe(fates.mapped("twin")[place])
            similarity = float(fates.mapped("similarity")[place])
            pairs.append(
                {"reason": reason.name.lower(), "similarity": None if np.isnan(similarity) else round(similarity, 3)}
                | {"removed": removed, "removed text": removed_text, "twin": twin, "twin text": twin_text}
            )
    return pairs
